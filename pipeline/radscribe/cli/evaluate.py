"""`radscribe evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from radscribe.cli import options
from radscribe.core.errors import InputError


def evaluate(
    predictions: Annotated[Path, typer.Argument(help="A table of drafts: study_id, report.")],
    references: Annotated[
        Path, typer.Argument(help="A table of study_id and report, or any sheet that a run reads.")
    ],
    as_json: options.Json = False,
    phrases: Annotated[
        Path | None, typer.Option(help="A workspace's phrases folder, to label as its runs do.")
    ] = None,
    section: Annotated[
        Literal["findings", "impression", "both"],
        typer.Option(help="The section whose wording is scored, as report_section is in a run."),
    ] = "findings",
    id_column: options.IdColumn = "study_id",
    text_column: options.TextColumn = "report",
    reference_id_column: options.ReferenceIdColumn = None,
    reference_text_column: options.ReferenceTextColumn = None,
    patient_column: Annotated[
        str | None, typer.Option(help="The heading of the patient ids, if it is not patient_id.")
    ] = None,
) -> None:
    """Score any system's reports, beside a constant report and its own reports shuffled."""
    from radscribe.evaluation.metrics.evaluation import evaluate_pairs
    from radscribe.evaluation.metrics.pairs import Columns, read_pairs
    from radscribe.evaluation.templating import as_text
    from radscribe.text.labeler import Labeler

    if phrases and not phrases.is_dir():
        raise InputError(f"--phrases: {phrases} is not a folder")
    columns = Columns(
        id_column, text_column, reference_id_column, reference_text_column, patient_column
    )
    pairs = read_pairs(predictions, references, columns, section)
    result = evaluate_pairs(pairs, Labeler(phrases))
    options.print_result(result, as_json, [as_text("evaluation.txt", result)])
