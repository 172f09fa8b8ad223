"""Pairs in the form that other evaluation tools take: aligned rows with integer ids."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from radscribe.core.files import atomic_write
from radscribe.core.outputs import check_folder
from radscribe.core.schemas import Row
from radscribe.core.tables import write_csv
from radscribe.text.wording import without_brackets

_HEADER = ("study_id", "report", "original_id")
_COLUMNS = {"predictions.csv": "draft", "references.csv": "report"}


def export_pairs(pairs: Sequence[Row], folder: Path, inputs: Sequence[Path]) -> list[Path]:
    """Write both files, replacing only those of an earlier export."""
    check_folder(folder, dict.fromkeys(_COLUMNS, ",".join(_HEADER).encode()), inputs)
    with ExitStack() as stack:  # Neither file is replaced until both are written.
        for name, column in _COLUMNS.items():
            # pandas reads an empty cell as NaN, on which CXR-Report-Metric fails.
            rows = (
                (n, " ".join(without_brackets(pair[column]).split()) or ".", pair["study_id"])
                for n, pair in enumerate(pairs)
            )
            write_csv(stack.enter_context(atomic_write(folder / name)), _HEADER, rows)
    return [folder / name for name in _COLUMNS]
