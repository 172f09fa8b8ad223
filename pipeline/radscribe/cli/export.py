"""`radscribe export`."""

from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli import options


def export(
    predictions: Annotated[Path, typer.Argument(help="A table of drafts: study_id, report.")],
    references: Annotated[Path, typer.Argument(help="A table of references: study_id, report.")],
    folder: Annotated[Path, typer.Argument(help="Gets predictions.csv and references.csv.")],
    id_column: options.IdColumn = "study_id",
    text_column: options.TextColumn = "report",
    reference_id_column: options.ReferenceIdColumn = None,
    reference_text_column: options.ReferenceTextColumn = None,
) -> None:
    """Write aligned files with integer ids, for RadEval and CXR-Report-Metric."""
    from radscribe.evaluation.metrics.export import export_pairs
    from radscribe.evaluation.metrics.pairs import Columns, read_pairs

    columns = Columns(id_column, text_column, reference_id_column, reference_text_column)
    pairs = read_pairs(predictions, references, columns)
    print(*export_pairs(pairs, folder, [predictions, references]), sep="\n")
