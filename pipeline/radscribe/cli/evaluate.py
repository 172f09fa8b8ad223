"""`radscribe evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from radscribe.cli import column_options
from radscribe.core.errors import InputError
from radscribe.core.progress import warn


def evaluate(
    predictions: Annotated[Path, typer.Argument(help="A table of drafts: study_id, report.")],
    references: Annotated[
        Path, typer.Argument(help="A table of study_id and report, or any sheet that a run reads.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    phrases: Annotated[
        Path | None, typer.Option(help="A workspace's phrases folder, to label as its runs do.")
    ] = None,
    section: Annotated[
        Literal["findings", "impression", "both"],
        typer.Option(help="The section whose wording is scored, as report_section is in a run."),
    ] = "findings",
    id_column: column_options.IdColumn = "study_id",
    text_column: column_options.TextColumn = "report",
    reference_id_column: column_options.ReferenceIdColumn = None,
    reference_text_column: column_options.ReferenceTextColumn = None,
    patient_column: Annotated[
        str | None, typer.Option(help="The heading of the patient ids, if it is not patient_id.")
    ] = None,
) -> None:
    """Score any system's reports, beside a constant report and its own reports shuffled."""
    from radscribe.evaluation.metrics.evaluation import evaluate_alone
    from radscribe.evaluation.metrics.pairs import Columns, read_pairs
    from radscribe.evaluation.metrics.printout import finding_table, metric_table
    from radscribe.text.labeler import Labeler

    if phrases and not phrases.is_dir():
        raise InputError(f"--phrases: {phrases} is not a folder")
    columns = Columns(
        id_column, text_column, reference_id_column, reference_text_column, patient_column
    )
    pairs = read_pairs(predictions, references, columns, section)
    evaluation = evaluate_alone(pairs, Labeler(phrases))
    if as_json:
        print(json.dumps(evaluation, indent=2))
    else:
        print(
            evaluation["verdict"], metric_table(evaluation), finding_table(evaluation), sep="\n\n"
        )
    for warning in evaluation["warnings"]:
        warn(warning)
