"""The result files of DVC experiments, copied out of DVC's cache."""

from collections.abc import Sequence
from pathlib import Path

from dvc.api import DVCFileSystem
from dvc.exceptions import DvcException
from dvc.repo import Repo

from radscribe.core.errors import InputError, as_input_error
from radscribe.evaluation.queries import FILES

WORKSPACE = "workspace"
"""DVC's name for the files as they are now."""


def fetch(workspace: Path, names: Sequence[str], every: bool, into: Path) -> dict[str, Path]:
    """For each experiment, a folder of the files that the views read."""
    with as_input_error(str(workspace.resolve()), DvcException):
        with Repo(str(workspace)) as repo:
            by_commit = repo.experiments.ls(all_commits=True).values()
        known = sorted(name for experiments in by_commit for name, _ in experiments)
        if not (chosen := dict.fromkeys([*names, *(known if every else ())])):
            raise InputError(f"{workspace.resolve()} has no experiments: `dvc exp run` makes one")
        return {name: _fetch(workspace, name, into / str(n)) for n, name in enumerate(chosen)}


def _fetch(workspace: Path, name: str, folder: Path) -> Path:
    if name == WORKSPACE:
        return workspace
    files = DVCFileSystem(str(workspace), rev=name)
    for path in (path for pattern in FILES for path in files.glob(f"/{pattern.as_posix()}")):
        target = folder / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            files.get_file(path, str(target))
        except FileNotFoundError:
            raise InputError(f"DVC's cache no longer holds {path[1:]} of {name}") from None
    return folder
