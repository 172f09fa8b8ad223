"""DICOM's greyscale pipeline: Modality LUT, VOI LUT, polarity and padding (PS3.3 C.11, C.7.5.1).

pydicom applies windows and palettes. Lookup tables are applied here, because pydicom 3.0 refuses a
Modality LUT that is not 8 or 16 bits deep, and indexes an 8-bit VOI LUT with 8-bit numbers.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_windowing

from radscribe.data.images.pixels import LUMA

_IMAGE_PRESENTATION_GROUP = slice(0x0028_0000, 0x0029_0000)
_WORD = 2**16
_MIN_GREY_SHARE = 0.05
"""A window or table that leaves fewer pixels between black and white has missed the image."""

Transform = Callable[[NDArray[Any]], NDArray[Any]]


def drop_empty_attributes(dataset: Dataset) -> None:
    """An empty value means that the attribute is absent, but pydicom would compute with it."""
    for element in dataset[_IMAGE_PRESENTATION_GROUP]:
        values = element.value if isinstance(element.value, MultiValue) else [element.value]
        if element.is_empty or all(value is None or value == "" for value in values):
            del dataset[element.tag]


def displayed_values(
    dataset: Dataset, stored: NDArray[Any], shuttered: NDArray[np.bool_]
) -> NDArray[Any]:
    """Grey values as a viewer shows them, with bone bright, on an arbitrary scale."""
    hidden = shuttered | _padding(dataset, stored)
    if hidden.all():
        hidden = shuttered
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        values = stored[..., :3] @ LUMA
    else:
        values = _first_usable(_modality_transforms(dataset), stored, hidden)
        values = _first_usable(_voi_transforms(dataset), values, hidden)
        # A MONOCHROME1 image normally has INVERSE as well, and the two mean one inversion.
        shape = str(dataset.get("PresentationLUTShape") or "").strip().upper()
        if dataset.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE":
            values = -values.astype(np.float64)
    return np.where(hidden, values[~hidden].min(), values) if hidden.any() else values


def _padding(dataset: Dataset, stored: NDArray[Any]) -> NDArray[np.bool_] | bool:
    """The pixels outside the image proper, which are known by their stored values."""
    if stored.ndim == 3 or (value := dataset.get("PixelPaddingValue")) is None:
        return False
    limits = np.array([value, dataset.get("PixelPaddingRangeLimit", value)])
    # Writers confuse US and SS here, and the pixels' own representation decides.
    limits = limits.astype(np.int16 if stored.dtype.kind == "i" else np.uint16)
    return np.asarray((stored >= limits.min()) & (stored <= limits.max()))


def _first_usable(
    transforms: Iterator[Transform], values: NDArray[Any], hidden: NDArray[np.bool_]
) -> NDArray[Any]:
    """Apply the first transform that is well formed and leaves a picture, if there is one."""
    sample = values[::4, ::4][~hidden[::4, ::4]]
    for transform in transforms:
        try:
            shown = transform(sample)
            greys = (shown > shown.min()) & (shown < shown.max())
        except (AttributeError, TypeError, ValueError):
            continue
        if greys.mean() >= _MIN_GREY_SHARE:
            return transform(values)
    return values


def _modality_transforms(dataset: Dataset) -> Iterator[Transform]:
    for table in dataset.get("ModalityLUTSequence") or []:
        yield partial(_look_up, dataset, table)
    slope = next(_numbers(dataset, "RescaleSlope"), 1) or 1
    intercept = next(_numbers(dataset, "RescaleIntercept"), 0)
    if (slope, intercept) != (1, 0):
        yield lambda stored: stored * float(slope) + intercept


def _voi_transforms(dataset: Dataset) -> Iterator[Transform]:
    for table in dataset.get("VOILUTSequence") or []:
        yield partial(_look_up, dataset, table)
    centres, widths = _numbers(dataset, "WindowCenter"), _numbers(dataset, "WindowWidth")
    for centre, width in zip(centres, widths, strict=False):
        # Given a negative RescaleSlope, pydicom would invert its output, so it gets a window alone.
        window = Dataset()
        window.PhotometricInterpretation, window.PixelRepresentation = "MONOCHROME2", 0
        window.BitsStored, window.WindowCenter, window.WindowWidth = 16, centre, width
        window.VOILUTFunction = str(dataset.get("VOILUTFunction", "LINEAR")).upper()
        yield partial(apply_windowing, ds=window)


def _numbers(dataset: Dataset, keyword: str) -> Iterator[float]:
    """The values up to the first that is no finite number. Some writers use a decimal comma."""
    value = dataset.get(keyword)
    for text in value if isinstance(value, MultiValue) else [value]:
        try:
            number = float(str(text).replace(",", "."))
        except ValueError:
            return
        if not np.isfinite(number):
            return
        yield number


def _look_up(dataset: Dataset, table: Dataset, values: NDArray[Any]) -> NDArray[Any]:
    """Values below or above the table's range take its first or last entry."""
    count, first_mapped, bits = table.LUTDescriptor
    count = count % _WORD or _WORD
    if first_mapped >= _WORD // 2 and values.min() < 0:  # It is signed when the input can be.
        first_mapped -= _WORD
    if isinstance(table.LUTData, bytes):
        big_endian = dataset.original_encoding[1] is False
        entries = np.frombuffer(table.LUTData, ">u2" if big_endian else "<u2").astype("<u2")
    else:
        entries = np.ravel(table.LUTData).astype("<u2")
    # The standard packs two 8-bit entries into a word, but some writers pad each to a word.
    if bits <= 8 and len(entries) < count:
        entries = entries.view(np.uint8)
    if len(entries) < count:
        raise ValueError("the lookup table is shorter than its descriptor says")
    index = np.rint(values.astype(np.float64) - first_mapped).clip(0, count - 1)
    return entries[index.astype(np.intp)]
