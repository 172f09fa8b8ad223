"""`radscribe upgrade`: brings a workspace up to the installed release."""

import io
import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from radscribe import __version__
from radscribe.cli import workspace
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write, writing

if TYPE_CHECKING:
    from radscribe.migration.params import Migration

_CODE = ("dvc.yaml", "stages", workspace.LIBRARY)
_IGNORE_LISTS = (".gitignore", ".dvcignore")
_REPLACED = (*_CODE, "params.yaml", *_IGNORE_LISTS, workspace.STAMP)


def upgrade(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A workspace, or a params file alone.")
    ] = Path(),
) -> None:
    """Update a workspace's code, dvc.yaml and params.yaml, and keep your own values.

    The earlier files go to a folder in the workspace. Data, models and phrases are not touched.
    """
    if folder.is_file():
        _upgrade_params(folder)
        return
    if not (folder / workspace.STAMP).is_file():
        raise InputError(
            f"{folder} is no workspace of `radscribe init`: it has no {workspace.STAMP}"
        )
    if workspace.PACKAGE.resolve() == (folder / workspace.LIBRARY).resolve():
        raise InputError("this is the workspace's own code: run the installed radscribe instead")
    from radscribe.core.params import PACKAGED

    edited = _edited_code(folder)
    with writing(folder), TemporaryDirectory(prefix=".upgrade-", dir=folder) as temporary:
        new = Path(temporary)
        workspace.copy_template(new)
        unedited = folder / workspace.LIBRARY / PACKAGED
        migration = _carry_params(folder / "params.yaml", unedited, new / "params.yaml")
        for name in _IGNORE_LISTS:
            _carry_ignored(folder / name, new / name)
        if all(_contents(folder / name) == _contents(new / name) for name in _REPLACED):
            print(f"{folder} is up to date.")
            return
        backup = _swap(folder, new)
    print(f"Replaced {', '.join(_REPLACED)}. The earlier ones are in {backup}.")
    _describe(migration)
    for name in edited:
        print(f"You had changed {name}. Your version is in {backup}; apply the change again.")
    print("The next run trains anew, so first copy models/best if it is in use.")
    workspace.commit(folder, _REPLACED, f"Upgrade the workspace to radscribe {__version__}")


def _upgrade_params(path: Path) -> None:
    from radscribe.core import params

    if not params.is_outdated(params.read(path)):
        params.load(path)
        print(f"{path} is up to date.")
        return
    backup = _backup_path(path.parent, f"{path.name}.")
    with atomic_write(path) as new:
        shutil.copyfile(params.template(), new)
        migration = _carry_params(path, None, new)
        shutil.copy(path, backup)
    print(f"Replaced {path}. The earlier one is {backup}.")
    _describe(migration)


def _backup_path(folder: Path, prefix: str = "") -> Path:
    paths = (folder / f"{prefix}before-upgrade-{number}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _describe(migration: "Migration") -> None:
    for key, value in migration.kept.items():
        print(f"Kept {'.'.join(key)}: {json.dumps(value)}")
    for key, value in migration.dropped.items():
        print(f"Dropped {'.'.join(key)}: {json.dumps(value)}, which nothing reads now")
    print(f"Every other param has its default of radscribe {__version__}.")


def _edited_code(folder: Path) -> list[str]:
    """The files that differ from what `init` or the last upgrade committed."""
    subject = "^(Start a|Upgrade the workspace to) radscribe "
    base = workspace.git(folder, "log", "-1", "--format=%H", "-E", f"--grep={subject}").strip()
    changed = workspace.git(folder, "diff", "--name-only", "--relative", base or "@", "--", *_CODE)
    added = workspace.git(folder, "ls-files", "--others", "--exclude-standard", "--", *_CODE)
    return sorted((changed + added).splitlines())


def _carry_params(own: Path, unedited: Path | None, new: Path) -> "Migration":
    """Set the values in which `own` differs from its release's `unedited` file in `new`."""
    from ruamel.yaml import YAML

    from radscribe.core.params import is_outdated, load, read, validated
    from radscribe.migration import params as migration

    if is_outdated(values := read(own)):
        original = migration.nearest_release(values)
    else:
        load(own)
        original = read(unedited if unedited and unedited.is_file() else new)
    carried = migration.migrate(values, original)
    if original == read(new):
        shutil.copyfile(own, new)
    elif carried.kept:
        yaml, text = YAML(), io.StringIO()  # It keeps the file's comments.
        yaml.preserve_quotes, yaml.width = True, 100
        # Text stays in quotes, or a column named No would be read back as false.
        kept = {k: yaml.load(json.dumps(v, ensure_ascii=False)) for k, v in carried.kept.items()}
        yaml.dump(migration.apply(replace(carried, kept=kept), yaml.load(new)), text)
        new.write_text(text.getvalue(), "utf-8")
    validated(read(new), own)
    return carried


def _carry_ignored(old: Path, new: Path) -> None:
    lines = old.read_bytes().splitlines() if old.is_file() else []
    lines += [line for line in new.read_bytes().splitlines() if line not in lines]
    new.write_bytes(b"\n".join(lines) + b"\n")


def _contents(path: Path) -> dict[Path, bytes]:
    files = (f for f in (path, *path.rglob("*")) if f.is_file() and "__pycache__" not in f.parts)
    return {file.relative_to(path): file.read_bytes() for file in files}


def _swap(folder: Path, new: Path) -> Path:
    """Move the earlier files to a new folder, and `new`'s into their place; all or none."""
    backup = _backup_path(folder)
    (backup / workspace.LIBRARY).parent.mkdir(parents=True)
    # DVC would run a second dvc.yaml, and obey a second list of what to ignore.
    kept_as = {name: f"{name}.old" for name in ("dvc.yaml", *_IGNORE_LISTS)}
    (backup / ".gitignore").write_text("*\n")
    moves = [(folder / name, backup / kept_as.get(name, name)) for name in _REPLACED]
    moves = [move for move in moves if move[0].exists()]
    moves += [(new / name, folder / name) for name in _REPLACED]
    done = []
    try:
        for source, target in moves:
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        shutil.rmtree(backup)
        raise
    return backup
