"""The COVID-19 Radiography Database (Chowdhury et al. 2020; Kaggle's terms). No reports.

Each class has `images/` and `masks/` with the same file names. Tested on invented files, never on
the real ones.
"""

from collections.abc import Iterator

from radscribe.data.images.attributes import FRONTAL
from radscribe.data.images.files import find_images
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.folder import MASK, in_mask_folder


def read(source: Source) -> Iterator[Entry]:
    for path in find_images(source.root):
        relative = path.relative_to(source.root)
        if in_mask_folder(relative):
            yield Entry(str(path), str(path), excluded=MASK)
        else:
            yield Entry(str(path), f"{relative.parts[0]}/{path.stem}", path, view=FRONTAL)
