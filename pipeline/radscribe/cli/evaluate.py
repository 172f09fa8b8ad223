"""`radscribe evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from radscribe.core.errors import InputError
from radscribe.core.progress import warn


def evaluate(
    predictions: Annotated[Path, typer.Argument(help="A table of drafts: study_id, report.")],
    references: Annotated[
        Path, typer.Argument(help="A table of references: study_id, report, optional patient_id.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    phrases: Annotated[
        Path | None, typer.Option(help="A workspace's phrases folder, to label as its runs do.")
    ] = None,
) -> None:
    """Score any system's reports, beside a constant report and its own reports shuffled."""
    from radscribe.evaluation.metrics.evaluation import evaluate_alone
    from radscribe.evaluation.metrics.pairs import read_pairs
    from radscribe.evaluation.metrics.printout import finding_table, metric_table
    from radscribe.text.labeler import Labeler

    if phrases and not phrases.is_dir():
        raise InputError(f"--phrases: {phrases} is not a folder")
    evaluation = evaluate_alone(read_pairs(predictions, references), Labeler(phrases))
    if as_json:
        print(json.dumps(evaluation, indent=2))
    else:
        print(
            evaluation["verdict"], metric_table(evaluation), finding_table(evaluation), sep="\n\n"
        )
    for warning in evaluation["warnings"]:
        warn(warning)
