"""The result files of DVC experiments, copied out of DVC's cache for as long as they are read."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.repo import Repo

from radscribe.core.errors import InputError

WORKSPACE = "workspace"
"""DVC's name for the files as they are now."""


@contextmanager
def experiment_folders(
    workspace: Path, names: Sequence[str], every: bool, patterns: Sequence[Path]
) -> Iterator[dict[str, Path]]:
    """For each experiment, a folder of its files that match the `patterns`."""
    with tempfile.TemporaryDirectory() as temporary:
        try:
            with Repo(str(workspace)) as repo:
                by_commit = repo.experiments.ls(all_commits=True).values()
            known = sorted(name for found in by_commit for name, _ in found)
            folders = {
                name: _fetch(workspace, name, patterns, Path(temporary, str(place)))
                for place, name in enumerate(dict.fromkeys([*names, *(known if every else ())]))
            }
        except DvcException as error:
            raise InputError(f"{workspace.resolve()}: {error}") from None
        if not folders:
            raise InputError(f"{workspace.resolve()} has no experiments: `dvc exp run` makes one")
        yield folders


def _fetch(workspace: Path, name: str, patterns: Sequence[Path], folder: Path) -> Path:
    if name == WORKSPACE:
        return workspace
    files = DVCFileSystem(str(workspace), rev=name)
    for path in (path for pattern in patterns for path in files.glob(f"/{pattern.as_posix()}")):
        target = folder / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            files.get_file(path, str(target))
        except FileNotFoundError:
            raise InputError(f"DVC's cache no longer holds {path[1:]} of {name}") from None
    return folder
