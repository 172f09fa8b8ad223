"""The two data sets with boxes, of which neither has reports.

NIH ChestX-ray14 (Wang et al. 2017; NIH Clinical Center) is free to use with credit. The RSNA
Pneumonia Detection Challenge (Shih et al. 2019; the challenge's terms) was drawn from it, and is
tested on invented files, never on the real ones.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from radscribe.core.errors import InputError
from radscribe.core.tables import read_table
from radscribe.data.images.files import find_images, stem
from radscribe.data.sources import labels, table
from radscribe.data.sources.entry import Box, Entry, Source
from radscribe.data.sources.finder import MISSING
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE

_BOX_SIDE = 1024  # Boxes were drawn on images of this size, and a user's copy may be scaled down.
_NIH_BOX = ("bbox_x", "y", "w", "h")  # The heading `Bbox [x,y,w,h]` is not quoted, so it is four.
_RSNA_BOX = ("x", "y", "width", "height")


def read(source: Source) -> Iterator[Entry]:
    boxes = defaultdict(list)
    path = min(source.root.glob("[Bb][Bb]ox_[Ll]ist_2017*.csv"), default=None)
    if path and source.wants_labels:
        listed = read_table(path, require=("image_index", "finding_label", *_NIH_BOX))
        for where, row in listed.located():
            for label, status in labels.from_list(row["finding_label"]).items():
                if status == POSITIVE:
                    box = _box(label, [row[name] for name in _NIH_BOX], where)
                    boxes[stem(row["image_index"])].append(box)
    return (replace(entry, boxes=tuple(boxes[entry.study_id])) for entry in table.read(source))


def read_rsna(source: Source) -> Iterator[Entry]:
    """The files list the images. The CSV has a row per box, and its `patientId` names a film."""
    films: dict[str, Entry] = {}
    if (listed := source.root / "stage_2_train_labels.csv").is_file():
        for where, row in read_table(listed, require=("patient_id", "target")).located():
            name = row["patient_id"]
            absent = Entry(f"{listed.name}: {name}", name, labels={labels.OPACITY: NEGATIVE})
            film = films.setdefault(name, absent)
            if row["target"][:1] == "1":
                film.labels = {labels.OPACITY: POSITIVE}
                if all(map(row.get, _RSNA_BOX)):
                    film.boxes += (_box(labels.OPACITY, [row[n] for n in _RSNA_BOX], where),)
    for folder in sorted(source.root.glob("stage_2_*_images")):
        for path in find_images(folder):
            film = films.pop(path.stem, Entry("", path.stem))
            yield replace(film, item=str(path), path=path, is_anonymous=True)
    yield from (replace(film, fault=MISSING) for film in films.values())


def _box(label: str, cells: list[str], where: str) -> Box:
    """`cells` hold the left edge, the top edge, the width and the height, in NIH's pixels."""
    with suppress(ValueError):
        x, y, w, h = (float(cell.replace(",", ".")) / _BOX_SIDE for cell in cells)
        if 0 <= x < 1 and 0 <= y < 1 and 0 < w <= 1 and 0 < h <= 1:
            return Box(label, x, y, w, h)
    raise InputError(
        f"{where}: {', '.join(cells)[:80]} is not a box inside an image of {_BOX_SIDE} pixels"
    )
