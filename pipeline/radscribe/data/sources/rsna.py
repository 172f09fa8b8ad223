"""The RSNA Pneumonia Detection Challenge (Shih et al. 2019; the challenge's terms). No reports.

Its CSV has a row per box, so the files are the list of images, and the CSV only adds a label.
Tested on invented files, never on the real ones.
"""

from collections.abc import Iterator

from radscribe.core.tables import read_table
from radscribe.data.images.attributes import FRONTAL
from radscribe.data.images.files import find_images
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.finder import MISSING


def read(source: Source) -> Iterator[Entry]:
    opaque: dict[str, bool] = {}
    if (boxes := source.root / "stage_2_train_labels.csv").is_file():
        table = read_table(boxes, ("patient_id", "target"))
        table.require("patient_id", "target")
        for row in table.rows:
            opaque[row["patient_id"]] = opaque.get(row["patient_id"]) or row["target"][:1] == "1"
    for folder in sorted(source.root.glob("stage_2_*_images")):
        for path in find_images(folder):
            entry = Entry(str(path), path.stem, path, patient_id=path.stem, view=FRONTAL)
            if path.stem in opaque:
                status = "positive" if opaque.pop(path.stem) else "negative"
                entry.labels = {"Airspace Opacity": status}
            yield entry
    for name in opaque:
        yield Entry(f"{boxes.name}: {name}", name, fault=MISSING)
