"""The RSNA Pneumonia Detection Challenge (Shih et al. 2019; the challenge's terms). No reports.

Its CSV has a row per box, so the files are the list of images, and the CSV adds labels and boxes.
Its `patientId` names a film, and no person. Tested on invented files,
never on the real ones.
"""

from collections.abc import Iterator

from radscribe.core.tables import read_table
from radscribe.data.images.attributes import FRONTAL
from radscribe.data.images.files import find_images
from radscribe.data.sources.entry import Box, Entry, Source
from radscribe.data.sources.finder import MISSING
from radscribe.data.sources.nih import parse_box

_LABEL = "Airspace Opacity"
_PLACE = ("x", "y", "width", "height")


def read(source: Source) -> Iterator[Entry]:
    boxes: dict[str, list[Box]] = {}
    opaque = set()
    if (labels := source.root / "stage_2_train_labels.csv").is_file():
        for where, row in read_table(labels, require=("patient_id", "target")).located():
            found = boxes.setdefault(row["patient_id"], [])
            if row["target"][:1] == "1":
                opaque.add(row["patient_id"])
                if all(map(row.get, _PLACE)):
                    found.append(parse_box(_LABEL, [row[name] for name in _PLACE], where))
    for folder in sorted(source.root.glob("stage_2_*_images")):
        for path in find_images(folder):
            entry = Entry(str(path), path.stem, path, is_anonymous=True, view=FRONTAL)
            if path.stem in boxes:
                entry.boxes = tuple(boxes.pop(path.stem))
                entry.labels = {_LABEL: "positive" if path.stem in opaque else "negative"}
            yield entry
    for name in boxes:
        yield Entry(f"{labels.name}: {name}", name, fault=MISSING)
