"""Opens a DICOM file, and gives its header or its pixels as a viewer would show them."""

import copy
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import uid
from pydicom.filereader import read_dataset, read_preamble

from radscribe.data.images import compression, geometry, greyscale
from radscribe.data.images.header import Header, parse_header
from radscribe.data.images.limits import MAX_PIXELS, TOO_LARGE, UnusableImage, check_size

Content = bytes | pydicom.Dataset | None
"""A file that is already in memory. Its path is then only the name for error messages."""

_MAX_INFLATED = 4 * MAX_PIXELS
_CHUNK = 4096
"""Deflate shrinks data at most about 1,000 times, so a chunk inflates to 4 MB at most."""


def read_header(path: Path, content: Content = None) -> Header:
    with _failing_as(path, "corrupt: the DICOM header cannot be read"):
        return parse_header(open_dataset(path, content))


def read(path: Path, content: Content = None) -> tuple[NDArray[Any], Header]:
    """Grey values with bone bright, the head at the top and the patient's right on the left."""
    with _failing_as(path, "corrupt: the DICOM file cannot be decoded"):
        dataset = open_dataset(path, content)
        header = parse_header(dataset)
        if header.not_a_chest_film:
            raise UnusableImage(path, header.not_a_chest_film)
        check_size(path, dataset.Columns, dataset.Rows)
        greyscale.drop_empty_attributes(dataset)
        stored = _stored_values(path, dataset)
        values = greyscale.displayed_values(dataset, stored, geometry.shuttered(dataset))
        return geometry.upright(dataset, values), header


@contextmanager
def _failing_as(path: Path, reason: str) -> Iterator[None]:
    try:
        yield
    except (UnusableImage, MemoryError):
        raise
    except Exception:  # pydicom raises many kinds of error, and their text can quote the header.
        raise UnusableImage(path, reason) from None


def open_dataset(path: Path, content: Content = None) -> pydicom.Dataset:
    # pydicom's warnings about malformed values would print identifiers.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    if isinstance(content, pydicom.Dataset):
        dataset = copy.deepcopy(content)  # Decoding changes the data set, which is the caller's.
        dataset.ensure_file_meta()
        return dataset
    with path.open("rb") if content is None else BytesIO(content) as file:
        if file.read(4) == b"DICM":  # Some writers keep this prefix but leave out the preamble.
            return open_dataset(path, bytes(128) + b"DICM" + file.read())
        file.seek(0)
        _check_inflated_size(path, file)
    if content is None:
        return pydicom.dcmread(path, force=True, defer_size=4096)
    return pydicom.dcmread(BytesIO(content), force=True)


def _check_inflated_size(path: Path, file: BinaryIO) -> None:
    """pydicom inflates a deflated file whole, before its rows and columns can be seen."""
    read_preamble(file, force=True)
    meta = read_dataset(file, False, True, stop_when=lambda tag, vr, length: tag.group != 2)
    if meta.get("TransferSyntaxUID") != uid.DeflatedExplicitVRLittleEndian:
        return
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (chunk := file.read(_CHUNK)):
        size += len(inflater.decompress(chunk))
        if size > _MAX_INFLATED:
            raise UnusableImage(path, TOO_LARGE)


def _stored_values(path: Path, dataset: pydicom.Dataset) -> NDArray[np.generic]:
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = {
            (True, True): uid.ImplicitVRLittleEndian,
            (False, False): uid.ExplicitVRBigEndian,
        }.get(dataset.original_encoding, uid.ExplicitVRLittleEndian)  # type: ignore[arg-type]
    syntax = dataset.file_meta.TransferSyntaxUID
    if not (decoder := compression.decoder(syntax)):
        raise UnusableImage(path, f"unsupported: the transfer syntax is {syntax.name[:64]}")
    return decoder.as_array(dataset, index=0)[0]
