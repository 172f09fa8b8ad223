"""`radscribe init`: a new workspace."""

from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli.workspace import create
from radscribe.core.progress import say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Made if it is missing.")],
) -> None:
    """Make a DVC workspace, with its first commit. No existing file is touched."""
    create(folder)
    say(f"Made a workspace in {folder}. Run `dvc repro` there to train on phantoms.")
