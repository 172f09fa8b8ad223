"""`radscribe export`: pairs in the form that other evaluation tools take."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli import options
from radscribe.core.files import atomic_write
from radscribe.core.outputs import check_folder
from radscribe.core.tables import write_csv

_HEADER = ("study_id", "report", "original_id")
_FILES = {"predictions.csv": "draft", "references.csv": "report"}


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
    from radscribe.evaluation.metrics.pairs import Columns, read_pairs
    from radscribe.text.wording import without_brackets

    columns = Columns(id_column, text_column, reference_id_column, reference_text_column)
    pairs = read_pairs(predictions, references, columns)
    check_folder(
        folder, dict.fromkeys(_FILES, ",".join(_HEADER).encode()), [predictions, references]
    )
    with ExitStack() as stack:  # Neither file is replaced until both are written.
        for name, key in _FILES.items():
            # pandas reads an empty cell as NaN, on which CXR-Report-Metric fails.
            texts = [" ".join(without_brackets(pair[key]).split()) or "." for pair in pairs]
            rows = ((n, texts[n], pair["study_id"]) for n, pair in enumerate(pairs))
            write_csv(stack.enter_context(atomic_write(folder / name)), _HEADER, rows)
    print(*(folder / name for name in _FILES), sep="\n")
