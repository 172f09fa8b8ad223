"""Writes that appear whole or not at all, and that fail with one plain error."""

import json
import os
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from radscribe.core.errors import OutputError

_DEVICE_FOLDERS = (Path("/dev"), Path("/dev/fd"))


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block succeeds.

    The temporary name ends in `.partial`, so tell the format to a library that goes by suffix.
    """
    if path.is_dir():
        raise OutputError(path, "it is a folder")
    # A pipe or a terminal cannot be replaced, and neither can whatever /dev/stdout stands for.
    if path.parent in _DEVICE_FOLDERS or (path.exists() and not path.is_file()):
        with writing(path):
            yield path
        return
    target = path.resolve()  # A symbolic link keeps pointing at the file.
    partial = _hidden_sibling(target, "partial")
    _make_parent(path, target)
    try:
        with writing(path, partial):
            partial.unlink(missing_ok=True)
            partial.touch()
            # Whoever could not read the old file cannot read the new one. A new file gets the
            # umask's mode, even from a library that makes its files private.
            mode = (target if target.exists() else partial).stat().st_mode
            partial.unlink()
            yield partial
            partial.chmod(mode)
            partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as partial:
        partial.write_text(json.dumps(value, indent=1) + "\n")


@contextmanager
def atomic_directory(path: Path) -> Iterator[Path]:
    """Yield an empty folder, which replaces `path` and its contents only if the block succeeds."""
    if path.exists() and not path.is_dir():
        raise OutputError(path, "it is a file")
    target = path.resolve()
    partial, replaced = _hidden_sibling(target, "partial"), _hidden_sibling(target, "replaced")
    _make_parent(path, target)
    try:
        with writing(path, partial):
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            yield partial
            for file in filter(Path.is_file, partial.rglob("*")):
                if file.lstat().st_nlink == 1 and not file.is_symlink():  # Others share a link's.
                    file.chmod(partial.stat().st_mode & 0o666)
            if target.exists():
                shutil.rmtree(replaced, ignore_errors=True)
                target.rename(replaced)
            partial.rename(target)
        shutil.rmtree(replaced, ignore_errors=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def writing(path: Path, partial: Path | None = None) -> Iterator[None]:
    """Turn a failed write to `path`, or to its temporary `partial`, into an `OutputError`.

    An error that names some other file comes from reading an input, and passes through.
    """
    try:
        yield
    except OutputError as error:
        if partial and error.path.is_relative_to(partial):
            raise OutputError(path / error.path.relative_to(partial), error.reason) from None
        raise
    except OSError as error:
        if partial and isinstance(error.filename, str):
            named = (Path(name) for name in (error.filename, error.filename2) if name)
            if not any(name.is_relative_to(partial) for name in named):
                raise
        raise OutputError(path, os.strerror(error.errno) if error.errno else str(error)) from None


def _hidden_sibling(path: Path, suffix: str) -> Path:
    """Experiments and workers that share a cache each have their own name for it.

    The name is the same in the next run, which so removes what a killed process left.
    """
    writer = zlib.crc32(bytes(Path.cwd() / os.environ.get("RANK", "0")))
    return path.with_name(f".{path.name}.{writer:08x}.{suffix}")


def _make_parent(path: Path, target: Path) -> None:
    with writing(path):
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except FileExistsError:
            raise OutputError(path, f"{path.parent} is not a folder") from None
