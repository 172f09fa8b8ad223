"""Which studies a model has learned from, recorded without an identifier.

A hash of a record number could be reversed by trying every number. A hash of pixels can be matched
only by someone who already holds the image.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.data.images.pixels import Pixels
from radscribe.data.sources.entry import TEST

FILE = "training_images.npy"


def digest(pixels: Pixels) -> int:
    return int.from_bytes(hashlib.sha256(pixels.tobytes()).digest()[:8])


def write(folder: Path, studies: Iterable[Row], store: RowFile) -> None:
    """Record the first image of each training, validation and pool study.

    The digests are sorted, so they tell neither a study's split nor its place in the data set.
    """
    digests = {digest(store.row(s["image_rows"][0])) for s in studies if s["split"] != TEST}
    np.save(folder / FILE, np.array(sorted(digests), "<u8"))


def read(folder: Path) -> set[int] | None:
    """None for a model folder from before the record was kept."""
    path = folder / FILE
    return set(np.load(path).tolist()) if path.is_file() else None
