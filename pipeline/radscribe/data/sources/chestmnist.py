"""ChestMNIST (Yang et al. 2023, MedMNIST+; CC BY 4.0): all of NIH ChestX-ray14 in one file.

It names no patients and has no boxes. Tested on invented files, never on the real ones.
"""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radscribe.core.errors import InputError
from radscribe.core.params.data import SourceParams
from radscribe.core.progress import track
from radscribe.data.images.limits import check_size
from radscribe.data.images.pixels import Pixels
from radscribe.data.sources import download
from radscribe.data.sources.entry import SPLIT_NAMES, Entry
from radscribe.data.sources.labels import NIH_NAMES, from_list

CHECKSUMS = {
    128: "md5:db107e5590b27930b62dbaf558aebee3",
    224: "md5:45bd33e6f06c3e8cdb481c74a89152aa",
}
_MAX_LABEL_BYTES = 10_000_000
_LICENCE = """\
ChestMNIST (Yang et al. 2023) holds the 112,120 films of the NIH Clinical Center's ChestX-ray14
(Wang et al. 2017). It is published under CC BY 4.0: give credit to both.
https://creativecommons.org/licenses/by/4.0/"""


def fetch(size: int, folder: Path, params: SourceParams) -> Path:
    """The file with the fewest pixels that images of `size` need, downloaded if it is missing."""
    side = 128 if size <= 128 else 224
    name = f"chestmnist_{side}.npz"
    checksums = {name: CHECKSUMS[side]}
    download.fetch(params.chestmnist_url, checksums, folder, _LICENCE, params.accept_licence)
    return folder / name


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


def _labels(archive: zipfile.ZipFile, part: str) -> NDArray[np.generic]:
    if archive.getinfo(f"{part}_labels.npy").file_size > _MAX_LABEL_BYTES:
        raise ValueError(f"{part}_labels unpacks to over {_MAX_LABEL_BYTES:,} bytes")
    with archive.open(f"{part}_labels.npy") as file:
        labels = np.lib.format.read_array(file, allow_pickle=False)
    if labels.shape[1:] != (len(NIH_NAMES),):
        raise ValueError(f"{part}_labels does not hold {len(NIH_NAMES)} labels for each image")
    return labels


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, MemoryError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not ChestMNIST: {error}") from None
