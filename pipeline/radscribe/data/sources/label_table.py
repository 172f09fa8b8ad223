"""A user's table of labelled films: a column of image paths and a column for each finding."""

import re
from collections import defaultdict
from collections.abc import Iterator

from radscribe.core.errors import InputError
from radscribe.core.progress import warn
from radscribe.core.tables import fold, is_blank, read_table
from radscribe.data.sources import chexpert, columns, nih
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.finder import ImageFinder
from radscribe.text.labeler.labels import DISEASES

# A heading may be the labeler's name, CheXpert's or NIH's. Mass and Nodule are both Lung Lesion.
_HEADINGS = (
    {heading: name for name, headings in nih.LABELS.items() for heading in headings}
    | chexpert.LABELS
    | {fold(name): name for name in DISEASES}
    | {"oedema": "Edema", "pulmonary_edema": "Edema", "pulmonary_oedema": "Edema"}
    | {"normal": "No Finding", "opacity": "Airspace Opacity", "infiltrate": "Airspace Opacity"}
)
# Where several columns give one finding, the earliest of these statuses wins.
_CELLS = {
    "positive": ("1", "true", "t", "yes", "y", "x", "+", "present", "positive", "pos"),
    "uncertain": ("-1", "?", "uncertain", "possible", "equivocal", "maybe"),
    "": ("",),
    "negative": ("0", "false", "f", "no", "n", "absent", "negative", "neg"),
}
_STATUSES = {cell: status for status, cells in _CELLS.items() for cell in cells}


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    table = read_table(source.index, [*columns.headings(source.params.columns), *_HEADINGS])
    roles = columns.find_roles(table, source.params.columns, strict=True)
    if "image" not in roles:
        raise InputError(f"{table.path} has no column of image paths: head one `image`")
    by_name = defaultdict(list)
    for column in table.columns:
        if column in _HEADINGS:
            by_name[_HEADINGS[column]].append(column)
    if not by_name:
        raise InputError(
            f"{table.path} has no column of labels; its columns are {', '.join(table.columns)}. "
            f"Head a column with each finding's name: {', '.join(DISEASES)}"
        )
    known = {*_HEADINGS, *roles.values()}
    if unread := [column for column in table.columns if column not in known]:
        warn(f"{table.path}: these columns name no finding, and are not read: {', '.join(unread)}")
    labels = [_labels(row, by_name, where) for where, row in table.located()]
    if labels and not any("negative" in row.values() for row in labels):
        raise InputError(
            f"{table.path} marks no finding as absent. A blank cell means unknown, so write 0 "
            "where a film does not show the finding"
        )
    finder = ImageFinder(source.images_root)
    for (where, row), marked in zip(table.located(), labels, strict=True):
        image = row[roles["image"]]
        entry = Entry.from_row(f"{where}: {image[:300]}", image, row, roles)
        entry.labels = marked
        yield finder.assign_path(entry, image)


def _labels(row: dict[str, str], by_name: dict[str, list[str]], where: str) -> dict[str, str]:
    labels = {
        name: min(
            (_status(row[column], f"{where}: {column}") for column in group), key=list(_CELLS).index
        )
        for name, group in by_name.items()
    }
    if labels.get("No Finding") == "positive":  # A normal film may still show a device.
        labels |= {n: s or "negative" for n, s in labels.items() if n != "Support Devices"}
    return {name: status for name, status in labels.items() if status}


def _status(cell: str, where: str) -> str:
    plain = re.sub(r"[.,]0+$", "", cell.lower())
    if plain not in _STATUSES and not is_blank(cell):
        raise InputError(
            f"{where} is {cell[:40]!r}; write 1 for present, 0 for absent, and -1 or nothing "
            "for unknown"
        )
    return _STATUSES.get(plain, "")
