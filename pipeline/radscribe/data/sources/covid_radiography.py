"""The COVID-19 Radiography Database (Chowdhury et al. 2020; Kaggle's terms). No reports.

Each class has `images/` and `masks/` with the same file names. Tested on invented files, never on
the real ones.
"""

from collections.abc import Iterator
from dataclasses import replace

from radscribe.data.images.attributes import FRONTAL
from radscribe.data.sources import folder
from radscribe.data.sources.entry import Entry, Source


def read(source: Source) -> Iterator[Entry]:
    return (replace(entry, view=FRONTAL) for entry in folder.read(source))
