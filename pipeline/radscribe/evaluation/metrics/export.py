"""Pairs in the form that other evaluation tools take: aligned rows with integer ids."""

from contextlib import ExitStack
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write
from radscribe.core.tables import write_csv
from radscribe.evaluation.metrics.pairs import Pairs

_HEADER = ("study_id", "report", "original_id")


def export_pairs(pairs: Pairs, folder: Path) -> list[Path]:
    """Write both files, replacing only those of an earlier export."""
    files = {folder / "predictions.csv": pairs.drafts, folder / "references.csv": pairs.references}
    for path in files:
        if path.exists() and not path.read_bytes().startswith(",".join(_HEADER).encode()):
            raise InputError(f"{path} exists and is not an earlier export: name another folder")
    with ExitStack() as stack:  # Neither file is replaced until both are written.
        for path, reports in files.items():
            # pandas reads an empty cell as NaN, on which CXR-Report-Metric fails.
            lines = [" ".join(report.split()) or "." for report in reports]
            rows = zip(range(len(lines)), lines, pairs.study_ids, strict=True)
            write_csv(stack.enter_context(atomic_write(path)), _HEADER, rows)
    return list(files)
