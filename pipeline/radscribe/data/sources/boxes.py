"""The boxes that NIH and RSNA publish, as rows of a table in the pixels of their own images."""

from collections.abc import Sequence

from radscribe.core.errors import InputError
from radscribe.core.tables import Table
from radscribe.data.sources.entry import Box

_SIDE = 1024  # Both drew on images of this size, and a user's copy may be scaled down.


def read_box(table: Table, index: int, label: str, columns: Sequence[str]) -> Box:
    """`columns` hold the left edge, the top edge, the width and the height."""
    cells = [table.rows[index][column] for column in columns]
    try:
        x, y, w, h = (float(cell.replace(",", ".")) / _SIDE for cell in cells)
    except ValueError:
        x = y = w = h = -1.0
    if not (0 <= x < 1 and 0 <= y < 1 and 0 < w <= 1 and 0 < h <= 1):
        raise InputError(
            f"{table.path}, line {table.line(index)}: {', '.join(cells)[:80]} is not a box inside "
            f"an image of {_SIDE} pixels"
        )
    return Box(label, x, y, w, h)
