"""DICOM's display shutters and patient orientation (PS3.3 C.7.6.11, C.7.6.15, C.7.6.1.1.1)."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from pydicom import Dataset


def shuttered(dataset: Dataset) -> NDArray[np.bool_]:
    """The pixels that a shutter hides. A shutter that is malformed or hides all is left out."""
    hidden = np.zeros((dataset.Rows, dataset.Columns), bool)
    for shape in re.findall("[A-Z]+", str(dataset.get("ShutterShape", "")).upper()):
        with suppress(AttributeError, TypeError, ValueError):
            if not (both := hidden | _outside(dataset, shape)).all():
                hidden = both
    return hidden


def _outside(dataset: Dataset, shape: str) -> NDArray[np.bool_]:
    rows, columns = np.ogrid[1 : dataset.Rows + 1, 1 : dataset.Columns + 1]
    if shape == "RECTANGULAR":
        left, right = dataset.ShutterLeftVerticalEdge, dataset.ShutterRightVerticalEdge
        top, bottom = dataset.ShutterUpperHorizontalEdge, dataset.ShutterLowerHorizontalEdge
        return np.asarray(((columns < left) | (columns > right)) | ((rows < top) | (rows > bottom)))
    if shape == "CIRCULAR":
        row, column = dataset.CenterOfCircularShutter
        room = int(dataset.RadiusOfCircularShutter) ** 2 - (rows - row) ** 2
        return np.asarray((columns - column) ** 2 > room)
    if shape == "POLYGONAL":
        vertices = np.array(dataset.VerticesOfThePolygonalShutter, int).reshape(-1, 2) - 1
        outside = Image.new("1", (dataset.Columns, dataset.Rows), 1)
        ImageDraw.Draw(outside).polygon(vertices[:, ::-1].clip(0, 2**16).ravel().tolist(), fill=0)
        return np.asarray(outside)
    return np.asarray(dataset.overlay_array(dataset.ShutterOverlayGroup), bool)


def upright(dataset: Dataset, values: NDArray[Any]) -> NDArray[Any]:
    """Turn the image so that its rows run to the patient's left and its columns to the feet.

    A lateral view is only set upright, and faces the way that it did.
    """
    # Further letters refine a direction, and the first is its main axis.
    directions = re.findall(r"\b([LRAPHF])[LRAPHF]{0,2}\b", str(dataset.get("PatientOrientation")))
    if len(directions) != 2 or sum(direction in "HF" for direction in directions) != 1:
        return values
    across, down = directions
    if across in "HF":
        values, across, down = values.T, down, across
    return values[:: -1 if down == "H" else 1, :: -1 if across == "R" else 1]
