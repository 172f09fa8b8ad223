"""`radscribe worklist`: the unreported studies that a radiologist should report next."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from radscribe.core.progress import warn

_COLUMNS = ("study_id", "image_path", "accession", "patient_id")


def worklist(
    count: Annotated[int, typer.Option("-n", min=1, max=100_000, help="How many studies.")] = 40,
    show_drafts: Annotated[
        bool,
        typer.Option(
            "--show-drafts", help="Add each draft and why it was chosen, which anchor the reader."
        ),
    ] = False,
) -> None:
    """Print the studies to report next, as CSV. Fill in its report column, and train on it."""
    from radscribe.core.tables import print_csv
    from radscribe.data.sources.columns import WORKLIST_COLUMN, WORKLIST_MARK
    from radscribe.selftraining.worklist import worklist as chosen_studies

    studies = [
        s | {"image_path": str(Path(s["image_path"]).absolute())} for s in chosen_studies(count)
    ]
    if len(studies) < count:
        warn(f"only {len(studies)} studies are unreported")
    # The reason names the likeliest finding, so it would anchor the reader as the draft does.
    columns = [*_COLUMNS, "draft", "reason"] if show_drafts else _COLUMNS
    rows = ([*(study[column] for column in columns), WORKLIST_MARK, ""] for study in studies)
    print_csv(sys.stdout, [*columns, WORKLIST_COLUMN, "report"], rows)
