"""The COVID-19 image data collection (Cohen et al. 2020; a Creative Commons licence per row).

Its notes are case histories, not reports, and are not read.
"""

from collections.abc import Iterator

from radscribe.core.tables import read_table
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.finder import ImageFinder

_ROLES = {"view": "view", "modality": "modality", "age": "age", "sex": "sex"}
_ROLES |= {"site": "location", "year": "date"}


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    needed = ("patientid", "filename", "modality", "view")
    finder = ImageFinder(source.images_root, "images")
    for where, row in read_table(source.index, _ROLES.values(), require=needed).located():
        entry = Entry.from_row(f"{where}: {row['filename']}", row["filename"], row, _ROLES)
        entry.patient_id = row["patientid"] and f"cohen-{row['patientid']}"
        yield entry if entry.excluded else finder.assign_path(entry, row["filename"])
