"""ChestMNIST (Yang et al. 2023, MedMNIST+; CC BY 4.0): all of NIH ChestX-ray14 in one file.

It names no patients and has no boxes. Tested on invented files, never on the real ones.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import compress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np
from numpy.typing import NDArray

from radscribe.core.errors import as_input_error
from radscribe.core.progress import track
from radscribe.data.images.limits import check_size
from radscribe.data.images.pixels import Pixels
from radscribe.data.sources.entry import SPLIT_NAMES, Entry
from radscribe.data.sources.labels import NIH_NAMES, from_list

_MAX_LABEL_BYTES = 10_000_000
_ERRORS = (BadZipFile, zlib.error, EOFError, KeyError, MemoryError, ValueError)


def entries(path: Path) -> Iterator[Entry]:
    """The films of the publisher's three parts, with the test part last."""
    labels_of = cache(from_list)
    with _opened(path) as archive:
        for part in ("train", "val", "test"):
            for index, marks in enumerate(_labels(archive, part)):
                listed = "|".join(compress(NIH_NAMES, marks)) or "no_finding"
                film, split = f"{part}_{index}", SPLIT_NAMES[part]
                yield Entry(f"{path.name}: {film}", film, split=split, labels=labels_of(listed))


def images(path: Path) -> Iterator[Pixels]:
    """Those of the training and validation parts, one by one, since together they take 4 GB."""
    with _opened(path) as archive:
        for part in ("train", "val"):
            with archive.open(f"{part}_images.npy") as file:
                np.lib.format.read_magic(file)
                shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
                count, height, width = shape
                if by_column or dtype != np.uint8 or count != len(_labels(archive, part)):
                    raise ValueError(f"{part}_images does not hold an 8-bit image for each label")
                check_size(path, width, height)
                for _ in track(range(count), f"Reading {path.name}, {part}"):
                    yield np.frombuffer(file.read(height * width), np.uint8).reshape(height, width)


def _labels(archive: ZipFile, part: str) -> NDArray[np.generic]:
    if archive.getinfo(f"{part}_labels.npy").file_size > _MAX_LABEL_BYTES:
        raise ValueError(f"{part}_labels unpacks to over {_MAX_LABEL_BYTES:,} bytes")
    with archive.open(f"{part}_labels.npy") as file:
        labels = np.lib.format.read_array(file, allow_pickle=False)
    if labels.shape[1:] != (len(NIH_NAMES),):
        raise ValueError(f"{part}_labels does not hold {len(NIH_NAMES)} labels for each image")
    return labels


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    with as_input_error(f"{path} is damaged or is not ChestMNIST", *_ERRORS), ZipFile(path) as file:
        yield file
