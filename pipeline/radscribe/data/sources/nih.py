"""NIH ChestX-ray14 (Wang et al. 2017; NIH Clinical Center; free use with credit). No reports."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from radscribe.core.tables import fold, read_table
from radscribe.data.images.acquisition import Acquisition, parse_projection
from radscribe.data.images.attributes import FRONTAL, parse_age, parse_sex
from radscribe.data.sources.boxes import read_box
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


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    needed = ("image_index", "finding_labels", "patient_id")
    optional = ("patient_age", "patient_gender", "patient_sex", "view_position")
    table = read_table(source.index, (*needed, *optional))
    table.require(*needed)
    finder = ImageFinder(source.images_root)
    boxes = {} if source.is_pool else _boxes(source.index.parent)
    for index, row in enumerate(table.rows):
        entry = Entry(
            f"{table.path.name}, line {table.line(index)}: {row['image_index']}",
            row["image_index"].rpartition(".")[0] or row["image_index"],
            # Bare numbers would be taken for the same patients as another source's.
            patient_id=row["patient_id"] and f"nih-{row['patient_id']}",
            view=FRONTAL,
            age=parse_age(row.get("patient_age", "")),
            sex=parse_sex(row.get("patient_gender") or row.get("patient_sex", "")),
            acquisition=Acquisition(parse_projection(row.get("view_position", ""))),
            labels=parse_labels(row["finding_labels"]),
        )
        entry.boxes = tuple(boxes.get(entry.study_id, ()))
        yield finder.assign_path(entry, row["image_index"])


def _boxes(folder: Path) -> dict[str, list[Box]]:
    boxes = defaultdict(list)
    # The publisher's heading `Bbox [x,y,w,h]` is not quoted, and so is read as four.
    place = ("bbox_x", "y", "w", "h")
    for path in sorted(folder.glob("[Bb][Bb]ox_[Ll]ist_2017*.csv"))[:1]:
        table = read_table(path, ("image_index", "finding_label"))
        table.require("image_index", "finding_label", *place)
        for index, row in enumerate(table.rows):
            listed = parse_labels(row["finding_label"].replace("Infiltrate", "Infiltration"))
            for label in (label for label, status in listed.items() if status == "positive"):
                film = row["image_index"].rpartition(".")[0] or row["image_index"]
                boxes[film].append(read_box(table, index, label, place))
    return boxes


@cache
def parse_labels(cell: str) -> Mapping[str, str]:
    listed = set(map(fold, cell.split("|")))
    return {
        ours: "negative" if listed.isdisjoint(theirs) else "positive"
        for ours, theirs in LABELS.items()
        if cell
    }
