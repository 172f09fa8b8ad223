"""`radscribe export`."""

from pathlib import Path
from typing import Annotated

import typer


def export(
    predictions: Annotated[Path, typer.Argument(help="A table of drafts: study_id, report.")],
    references: Annotated[Path, typer.Argument(help="A table of references: study_id, report.")],
    folder: Annotated[Path, typer.Argument(help="Gets predictions.csv and references.csv.")],
) -> None:
    """Write aligned files with integer ids, for RadEval and CXR-Report-Metric."""
    from radscribe.evaluation.metrics.export import export_pairs
    from radscribe.evaluation.metrics.pairs import read_pairs

    print(*export_pairs(read_pairs(predictions, references), folder), sep="\n")
