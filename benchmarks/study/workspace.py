"""The clone in which the study runs. It stays at one commit, whatever happens to the checkout."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from radscribe.core.errors import InputError

_CHECKOUT = Path(__file__).parents[2]
_WRITTEN_BY_A_RUN = ("params.yaml", "dvc.lock", "reports")


def prepare(folder: Path, commit: str | None) -> str:
    """Make the clone if it is missing, and return its commit."""
    if not folder.exists():
        _git(_CHECKOUT, "clone", "--quiet", ".", str(folder))
        _git(folder, "config", "user.name", "radscribe")  # `dvc exp run` commits.
        _git(folder, "config", "user.email", "radscribe@localhost")
        _git(folder, "config", "radscribe.study", "true")
    # Every run resets params.yaml, which must not happen to somebody's own workspace.
    if not _git(folder, "config", "--default", "", "radscribe.study"):
        raise InputError(f"{folder} was not made by the study: name a new folder as --workspace")
    if commit:
        wanted = _git(_CHECKOUT, "rev-parse", commit)
        _git(folder, "fetch", "--quiet", str(_CHECKOUT), wanted)
        _git(folder, "checkout", "--quiet", "--force", "--detach", wanted)
    return _git(folder, "rev-parse", "HEAD")


def is_clean(folder: Path) -> bool:
    return not _git(folder, "status", "--short", "--", *(f":!{one}" for one in _WRITTEN_BY_A_RUN))


def run_experiment(folder: Path, settings: Sequence[str]) -> None:
    _git(folder, "checkout", "HEAD", "--", "params.yaml")  # It holds the last run's values.
    command = [sys.executable, "-m", "dvc", "exp", "run", *(f"--set-param={s}" for s in settings)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    if subprocess.call(command, cwd=folder, env=os.environ | {"PATH": path}):
        raise InputError(f"the run in {folder} failed. The same command goes on from there")


def _git(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise InputError(f"git {arguments[0]} failed in {folder}: {done.stderr.strip()}")
    return done.stdout.strip()
