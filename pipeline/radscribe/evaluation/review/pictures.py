"""Radiographs and attention maps as data URIs of bounded size."""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row

MAX_SIDE = 384
_MAX_GRID = 64
_GLOW = (255, 140, 0)


def films(images: RowFile, study: Row) -> dict[str, str]:
    """A study's first image and its lateral, if it has one, each under its caption."""
    rows, views = study["image_rows"], study["views"]
    shown = {"Radiograph": radiograph(images.row(rows[0]))}
    if "lateral" in views[1:]:
        shown["Lateral radiograph"] = radiograph(images.row(rows[views.index("lateral", 1)]))
    return shown


def radiograph(pixels: NDArray[np.uint8]) -> str:
    image = Image.fromarray(np.array(pixels))
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    return _data_uri(image, "jpeg")


def attention_overlay(weights: Sequence[float] | None) -> str | None:
    """A translucent layer, clear at the least attention. None where nothing stands out."""
    if not weights or not np.ptp(weights) > 0:
        return None
    side = math.isqrt(len(weights))
    grid = np.reshape(weights, (side, side))
    layer = Image.new("RGBA", (side, side), _GLOW)
    layer.putalpha(Image.fromarray(((grid - grid.min()) / np.ptp(grid) * 150).astype(np.uint8)))
    layer.thumbnail((_MAX_GRID, _MAX_GRID))
    return _data_uri(layer, "png")


def _data_uri(image: Image.Image, kind: str) -> str:
    data = io.BytesIO()
    image.save(data, kind, quality=85)
    return f"data:image/{kind};base64,{base64.b64encode(data.getvalue()).decode()}"
