"""An image with attention maps laid over it."""

import textwrap
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from radscribe.api.images import InputImage
from radscribe.core.files import atomic_write

AttentionMaps = list[tuple[str, NDArray[np.float32]]]
"""Captions, each with a square grid of strengths from 0 to 1."""

_SIDE, _CAPTION, _COLUMNS = 384, 44, 4
_COLOUR, _OPACITY = (255, 140, 0), 200


def save_panels(path: Path, image: InputImage, maps: AttentionMaps) -> None:
    """Save a PNG with one panel for each of `maps`."""
    radiograph = Image.fromarray(image.decode(_SIDE)[0]).convert("RGB")
    height = _SIDE + _CAPTION * any(caption for caption, _ in maps)
    sheet = Image.new("RGB", (_SIDE * min(len(maps), _COLUMNS), height * -(-len(maps) // _COLUMNS)))
    for index, (caption, grid) in enumerate(maps):
        left, top = _SIDE * (index % _COLUMNS), height * (index // _COLUMNS)
        mask = Image.fromarray((grid * _OPACITY).astype(np.uint8)).resize(
            radiograph.size, Image.Resampling.BICUBIC
        )
        sheet.paste(radiograph, (left, top))
        sheet.paste(_COLOUR, (left, top), mask)
        ImageDraw.Draw(sheet).text(
            (left + 4, top + _SIDE + 4), textwrap.fill(caption, 56), font_size=13
        )
    with atomic_write(path) as partial:
        sheet.save(partial, "png")
