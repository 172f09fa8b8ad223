"""A grid of captioned thumbnails, to see at a glance what models will be given."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from radscribe.core.files import atomic_write
from radscribe.data.images.pixels import Pixels

_SIDE, _CAPTION, _COLUMNS = 128, 28, 8
_LETTERS = 22


def write(path: Path, tiles: Sequence[tuple[Pixels, Sequence[str]]]) -> None:
    """Each tile is an image and two lines of caption."""
    rows = -(-len(tiles) // _COLUMNS)
    sheet = Image.new("L", (_COLUMNS * (_SIDE + 2), rows * (_SIDE + _CAPTION)))
    pen = ImageDraw.Draw(sheet)
    for place, (pixels, lines) in enumerate(tiles):
        left, top = place % _COLUMNS * (_SIDE + 2), place // _COLUMNS * (_SIDE + _CAPTION)
        sheet.paste(Image.fromarray(pixels).resize((_SIDE, _SIDE)), (left, top))
        caption = "\n".join(" ".join(line.split())[-_LETTERS:] for line in lines)
        pen.multiline_text((left + 2, top + _SIDE + 1), caption, fill=255, spacing=2)
    with atomic_write(path) as partial:
        sheet.save(partial, "PNG")
