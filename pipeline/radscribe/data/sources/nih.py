"""NIH ChestX-ray14 (Wang et al. 2017; NIH Clinical Center; free use with credit). No reports."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.tables import fold, read_table
from radscribe.data.images.attributes import FRONTAL, parse_sex
from radscribe.data.sources.entry import Box, Entry, Source
from radscribe.data.sources.finder import ImageFinder

# Each of the labeler's diseases, with the NIH labels that make it positive.
LABELS = {
    "No Finding": ("no_finding",),
    "Airspace Opacity": ("infiltration", "consolidation"),
    "Atelectasis": ("atelectasis",),
    "Cardiomegaly": ("cardiomegaly",),
    "Consolidation": ("consolidation",),
    "Edema": ("edema",),
    "Emphysema": ("emphysema",),
    "Fibrosis": ("fibrosis",),
    "Hernia": ("hernia",),
    "Lung Lesion": ("mass", "nodule"),
    "Pleural Effusion": ("effusion",),
    "Pleural Other": ("pleural_thickening",),
    "Pneumonia": ("pneumonia",),
    "Pneumothorax": ("pneumothorax",),
}
_ROLES = {"age": "patient_age", "projection": "view_position"}
_BOX_SIDE = 1024  # Boxes were drawn on images of this size, and a user's copy may be scaled down.


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    needed = ("image_index", "finding_labels", "patient_id")
    table = read_table(
        source.index, (*_ROLES.values(), "patient_gender", "patient_sex"), require=needed
    )
    finder = ImageFinder(source.images_root)
    boxes = {} if source.is_pool else _boxes(source.index.parent)
    for where, row in table.located():
        entry = Entry.from_row(f"{where}: {row['image_index']}", _film(row), row, _ROLES)
        # Bare numbers would be taken for the same patients as another source's.
        entry.patient_id = row["patient_id"] and f"nih-{row['patient_id']}"
        entry.sex = parse_sex(row.get("patient_gender") or row.get("patient_sex", ""))
        entry.view, entry.labels = FRONTAL, parse_labels(row["finding_labels"])
        entry.boxes = tuple(boxes.get(entry.study_id, ()))
        yield finder.assign_path(entry, row["image_index"])


def _film(row: dict[str, str]) -> str:
    return row["image_index"].rpartition(".")[0] or row["image_index"]


def _boxes(folder: Path) -> dict[str, list[Box]]:
    boxes = defaultdict(list)
    # The publisher's heading `Bbox [x,y,w,h]` is not quoted, and so is read as four.
    place = ("bbox_x", "y", "w", "h")
    for path in sorted(folder.glob("[Bb][Bb]ox_[Ll]ist_2017*.csv"))[:1]:
        for where, row in read_table(
            path, require=("image_index", "finding_label", *place)
        ).located():
            listed = parse_labels(row["finding_label"].replace("Infiltrate", "Infiltration"))
            for label in (label for label, status in listed.items() if status == "positive"):
                boxes[_film(row)].append(parse_box(label, [row[name] for name in place], where))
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


@cache
def parse_labels(cell: str) -> Mapping[str, str]:
    listed = set(map(fold, cell.split("|")))
    return {
        ours: "negative" if listed.isdisjoint(theirs) else "positive"
        for ours, theirs in LABELS.items()
        if cell
    }
