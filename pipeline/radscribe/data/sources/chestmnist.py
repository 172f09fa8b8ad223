"""ChestMNIST (Yang et al. 2023, MedMNIST+; CC BY 4.0): all of NIH ChestX-ray14 in one file.

It names no patients and has no boxes. Tested on invented files, never on the real ones.
"""

import zipfile
import zlib
from collections.abc import Iterator
from itertools import compress
from pathlib import Path

import numpy as np

from radscribe.core.errors import InputError
from radscribe.core.params.data import SourceParams
from radscribe.core.progress import track
from radscribe.data.images.limits import check_size
from radscribe.data.images.pixels import Pixels
from radscribe.data.sources import download, nih
from radscribe.data.sources.entry import Entry

CHECKSUMS = {
    128: "md5:db107e5590b27930b62dbaf558aebee3",
    224: "md5:45bd33e6f06c3e8cdb481c74a89152aa",
}
_LICENCE = """\
ChestMNIST (Yang et al. 2023) holds the 112,120 films of the NIH Clinical Center's ChestX-ray14
(Wang et al. 2017). It is published under CC BY 4.0: give credit to both.
https://creativecommons.org/licenses/by/4.0/"""
_COLUMNS = (
    *("atelectasis", "cardiomegaly", "effusion", "infiltration", "mass", "nodule", "pneumonia"),
    *("pneumothorax", "consolidation", "edema", "emphysema", "fibrosis", "pleural_thickening"),
    "hernia",
)


def fetch(size: int, folder: Path, params: SourceParams) -> Path:
    """The file with the fewest pixels that images of `size` need, downloaded if it is missing."""
    side = 128 if size <= 128 else 224
    name = f"chestmnist_{side}.npz"
    checksums = {name: CHECKSUMS[side]}
    download.fetch(params.chestmnist_url, checksums, folder, _LICENCE, params.accept_licence)
    return folder / name


def read(path: Path) -> Iterator[tuple[Entry, Pixels]]:
    try:
        with zipfile.ZipFile(path) as archive:
            for part in ("train", "val", "test"):
                yield from _read_part(path, archive, part)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
        raise InputError(f"{path} is damaged or is not ChestMNIST: {error}") from None


def _read_part(path: Path, archive: zipfile.ZipFile, part: str) -> Iterator[tuple[Entry, Pixels]]:
    """The images are unpacked one by one, since `np.load` would hold up to 4 GB of them."""
    with archive.open(f"{part}_labels.npy") as file:
        labels = np.lib.format.read_array(file, allow_pickle=False)
    with archive.open(f"{part}_images.npy") as file:
        np.lib.format.read_magic(file)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        if len(shape) != 3 or by_column or dtype != np.uint8:
            raise ValueError(f"{part}_images does not hold grey images of 8 bits")
        count, height, width = shape
        if labels.shape != (count, len(_COLUMNS)):
            raise ValueError(f"{part}_labels does not hold {len(_COLUMNS)} labels for each image")
        check_size(path, width, height)
        for index in track(range(count), f"Reading {path.name}, {part}"):
            pixels = np.frombuffer(file.read(height * width), np.uint8).reshape(height, width)
            listed = "|".join(compress(_COLUMNS, labels[index])) or "no_finding"
            film = f"{part}_{index}"
            yield Entry(f"{path.name}: {film}", film, labels=nih.parse_labels(listed)), pixels
