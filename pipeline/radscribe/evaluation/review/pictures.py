"""Radiographs and attention maps as data URIs of bounded size."""

import base64
import io
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radscribe.core.arrays import RowFile

MAX_SIDE = 384
COMMENT = b"A copy made by radscribe"
_MAX_GRID = 64
_GLOW = (255, 140, 0)


def radiograph(images: RowFile, row: int) -> str:
    return data_uri(jpeg(images.row(row), MAX_SIDE), "jpeg")


def jpeg(pixels: NDArray[np.uint8], side: int) -> bytes:
    image = Image.fromarray(np.array(pixels))
    image.thumbnail((side, side))
    return _encoded(image, "jpeg")


def attention_overlay(weights: Sequence[float] | None, strength: float) -> str | None:
    """A translucent layer, clear at the least attention. None where nothing stands out.

    `strength` is the probability of the likeliest finding, so that a normal film looks quiet.
    """
    if not weights or not np.ptp(weights) > 0:
        return None
    side = math.isqrt(len(weights))
    grid = np.reshape(weights, (side, side))
    layer = Image.new("RGBA", (side, side), _GLOW)
    opacity = (grid - grid.min()) / np.ptp(grid) * strength * 150
    layer.putalpha(Image.fromarray(opacity.astype(np.uint8)))
    layer.thumbnail((_MAX_GRID, _MAX_GRID))
    return data_uri(_encoded(layer, "png"), "png")


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _encoded(image: Image.Image, kind: str) -> bytes:
    data = io.BytesIO()
    image.save(data, kind, quality=85, comment=COMMENT)
    return data.getvalue()
