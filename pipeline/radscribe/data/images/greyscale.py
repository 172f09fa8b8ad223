"""DICOM's greyscale pipeline: Modality LUT, VOI LUT, polarity and padding (PS3.3 C.11, C.7.5.1).

pydicom applies windows and palettes. Lookup tables are applied here, because pydicom 3.0 refuses a
Modality LUT that is not 8 or 16 bits deep, and indexes an 8-bit VOI LUT with 8-bit numbers.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_windowing

_LUMA = np.array([0.299, 0.587, 0.114])
_IMAGE_PRESENTATION_GROUP = slice(0x0028_0000, 0x0029_0000)
_WORD = 2**16


def drop_empty_attributes(dataset: Dataset) -> None:
    """An empty value means that the attribute is absent, but pydicom would compute with it."""
    for element in dataset[_IMAGE_PRESENTATION_GROUP]:
        values = element.value if isinstance(element.value, MultiValue) else [element.value]
        if element.is_empty or all(value is None or value == "" for value in values):
            del dataset[element.tag]


def displayed_values(dataset: Dataset, stored: NDArray[Any]) -> NDArray[Any]:
    """Grey values as a viewer shows them, with bone bright, on an arbitrary scale."""
    padding = _padding(dataset, stored) if stored.ndim == 2 else None
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        stored = apply_color_lut(stored, dataset)
    if stored.ndim == 3:
        values = stored[..., :3] @ _LUMA
    else:
        values = _voi_transform(dataset, _modality_transform(dataset, stored))
        # A MONOCHROME1 image normally has INVERSE as well, and the two mean one inversion.
        shape = str(dataset.get("PresentationLUTShape") or "").strip().upper()
        if dataset.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE":
            values = -values.astype(np.float64)
    if padding is None or not padding.any() or padding.all():
        return values
    return np.where(padding, values[~padding].min(), values)


def _padding(dataset: Dataset, stored: NDArray[Any]) -> NDArray[np.bool_] | None:
    """The pixels outside the image proper, which are known by their stored values."""
    if (value := dataset.get("PixelPaddingValue")) is None:
        return None
    limits = np.array([value, dataset.get("PixelPaddingRangeLimit", value)])
    # Writers confuse US and SS here, and the pixels' own representation decides.
    limits = limits.astype(np.int16 if stored.dtype.kind == "i" else np.uint16)
    return np.asarray((stored >= limits.min()) & (stored <= limits.max()))


def _modality_transform(dataset: Dataset, stored: NDArray[Any]) -> NDArray[Any]:
    if table := _first_table(dataset, "ModalityLUTSequence"):
        return _look_up(dataset, table, stored)
    slope = float(dataset.get("RescaleSlope") or 1)
    intercept = float(dataset.get("RescaleIntercept") or 0)
    return stored if (slope, intercept) == (1, 0) else stored * slope + intercept


def _voi_transform(dataset: Dataset, values: NDArray[Any]) -> NDArray[Any]:
    if table := _first_table(dataset, "VOILUTSequence"):
        return _look_up(dataset, table, values)
    if "WindowCenter" not in dataset or "WindowWidth" not in dataset:
        return values
    function = str(dataset.get("VOILUTFunction", "LINEAR")).upper()
    width = float(np.ravel(dataset.WindowWidth)[0])
    if width <= (1 if function == "LINEAR" else 0):  # It would leave two tones, or is invalid.
        return values
    # Given a negative RescaleSlope, pydicom would invert its output, so it gets the window alone.
    window = Dataset()
    for keyword in ("PhotometricInterpretation", "BitsStored", "WindowCenter", "WindowWidth"):
        window.add(dataset[keyword])
    window.PixelRepresentation, window.VOILUTFunction = 0, function
    return apply_windowing(values, window)


def _first_table(dataset: Dataset, sequence: str) -> Dataset | None:
    items = dataset.get(sequence) or []
    return next((item for item in items if item.get("LUTDescriptor") and item.get("LUTData")), None)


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
