"""NIH ChestX-ray14 (Wang et al. 2017; NIH Clinical Center; free use with credit). No reports."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.tables import read_table
from radscribe.data.images.attributes import FRONTAL, UNKNOWN
from radscribe.data.images.files import stem
from radscribe.data.sources import labels, table
from radscribe.data.sources.entry import Box, Entry, Source
from radscribe.text.labeler.labels import POSITIVE

_BOX_SIDE = 1024  # Boxes were drawn on images of this size, and a user's copy may be scaled down.


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    boxes = _boxes(source.index.parent) if source.wants_labels else {}
    for entry in table.read(source):
        # Bare numbers would be taken for the same patients as another source's.
        entry.patient_id = entry.patient_id and f"nih-{entry.patient_id}"
        entry.view = FRONTAL if entry.view == UNKNOWN else entry.view
        entry.boxes = tuple(boxes.get(entry.study_id, ()))
        yield entry


def _boxes(folder: Path) -> dict[str, list[Box]]:
    boxes = defaultdict(list)
    # The publisher's heading `Bbox [x,y,w,h]` is not quoted, and so is read as four.
    place = ("bbox_x", "y", "w", "h")
    for path in sorted(folder.glob("[Bb][Bb]ox_[Ll]ist_2017*.csv"))[:1]:
        listed = read_table(path, require=("image_index", "finding_label", *place))
        for where, row in listed.located():
            for label, status in labels.from_list(row["finding_label"]).items():
                if status == POSITIVE:
                    box = parse_box(label, [row[name] for name in place], where)
                    boxes[stem(row["image_index"])].append(box)
    return boxes


def parse_box(label: str, cells: list[str], where: str) -> Box:
    """`cells` hold the left edge, the top edge, the width and the height, in NIH's pixels."""
    with suppress(ValueError):
        x, y, w, h = (float(cell.replace(",", ".")) / _BOX_SIDE for cell in cells)
        if 0 <= x < 1 and 0 <= y < 1 and 0 < w <= 1 and 0 < h <= 1:
            return Box(label, x, y, w, h)
    raise InputError(
        f"{where}: {', '.join(cells)[:80]} is not a box inside an image of {_BOX_SIDE} pixels"
    )
