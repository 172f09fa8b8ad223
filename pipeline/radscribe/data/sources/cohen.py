"""The COVID-19 image data collection (Cohen et al. 2020; a Creative Commons licence per row).

Its notes are case histories, not reports, and are not read.
"""

from collections.abc import Iterator

from radscribe.data.sources import table
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.finder import ImageFinder
from radscribe.data.sources.vocabulary import WORDS


def read(source: Source) -> Iterator[Entry]:
    finder = ImageFinder(source.images_root, "images")
    for entry, cells in table.rows(source, WORDS["cohen_headings"]):
        entry.patient_id = entry.patient_id and f"cohen-{entry.patient_id}"
        yield entry if entry.excluded else finder.assign_path(entry, cells["image"])
