"""`radscribe upgrade`: brings a workspace up to the installed release."""

import itertools
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from radscribe import __version__
from radscribe.cli import workspace
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write, writing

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
    from radscribe.migration.params import carry

    edited = _edited_code(folder)
    with writing(folder), TemporaryDirectory(prefix=".upgrade-", dir=folder) as temporary:
        new = Path(temporary)
        workspace.copy_template(new)
        unedited = folder / workspace.LIBRARY / PACKAGED
        carried = carry(folder / "params.yaml", new / "params.yaml", unedited)
        for name in _IGNORE_LISTS:
            _carry_ignored(folder / name, new / name)
        if all(_contents(folder / name) == _contents(new / name) for name in _REPLACED):
            print(f"{folder} is up to date.")
            return
        backup = _swap(folder, new)
    print(f"Replaced {', '.join(_REPLACED)}. The earlier ones are in {backup}.\n{carried}")
    for name in edited:
        print(f"You had changed {name}. Your version is in {backup}; apply the change again.")
    print("The next run trains anew, so first copy models/best if it is in use.")
    workspace.commit(folder, _REPLACED, f"Upgrade the workspace to radscribe {__version__}")


def _upgrade_params(path: Path) -> None:
    from radscribe.core import params
    from radscribe.migration.params import carry

    if not params.is_outdated(params.read(path)):
        params.load(path)
        print(f"{path} is up to date.")
        return
    backup = _backup_path(path.parent, f"{path.name}.")
    with atomic_write(path) as new:
        shutil.copyfile(params.template(), new)
        carried = carry(path, new)
        shutil.copy(path, backup)
    print(f"Replaced {path}. The earlier one is {backup}.\n{carried}")


def _backup_path(folder: Path, prefix: str = "") -> Path:
    paths = (folder / f"{prefix}before-upgrade-{number}" for number in itertools.count(1))
    return next(path for path in paths if not path.exists())


def _edited_code(folder: Path) -> list[str]:
    """The files that differ from what `init` or the last upgrade committed."""
    subject = "^(Start a|Upgrade the workspace to) radscribe "
    base = workspace.git(folder, "log", "-1", "--format=%H", "-E", f"--grep={subject}").strip()
    changed = workspace.git(folder, "diff", "--name-only", "--relative", base or "@", "--", *_CODE)
    added = workspace.git(folder, "ls-files", "--others", "--exclude-standard", "--", *_CODE)
    return sorted((changed + added).splitlines())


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
