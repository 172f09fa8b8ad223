"""How many wrong inputs the input check flags, and how many real films.

Run it in a workspace after `split`. It fits on the training images, and spoils the films of the
chosen split at full size with code of its own, so that it shares no artefact with the training.
"""

import argparse
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from sklearn.datasets import load_sample_images

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile
from radscribe.models.input_check import WARNINGS, InputCheck, fit_input_check

Images = NDArray[np.uint8]
Rng = np.random.Generator
Fault = Callable[[Image.Image, Rng], Image.Image]

_MAX_FRONTALS, _FEW = 3000, 60


def _crop(film: Image.Image, left: float, top: float, right: float, bottom: float) -> Image.Image:
    width, height = film.size
    return film.crop((left * width, top * height, right * width, bottom * height))


def _half(film: Image.Image, rng: Rng) -> Image.Image:
    halves = [(0, 0, 0.5, 1), (0.5, 0, 1, 1), (0, 0, 1, 0.5), (0, 0.5, 1, 1)]
    return _crop(film, *halves[rng.integers(4)])


def _quarter(film: Image.Image, rng: Rng) -> Image.Image:
    left, top = rng.choice([0, 0.25, 0.5], 2)
    return _crop(film, left, top, left + 0.5, top + 0.5)


def _half_covered(film: Image.Image, rng: Rng) -> Image.Image:
    pixels = np.array(film)
    np.rot90(pixels, int(rng.integers(4)))[: film.height // 2] = 0
    return Image.fromarray(pixels)


def _blank(film: Image.Image, rng: Rng) -> Image.Image:
    levels = rng.normal(rng.uniform(0, 255), 1.5, film.size).clip(0, 255)
    image = Image.fromarray(levels.astype(np.uint8))
    ImageDraw.Draw(image).text((10, 10), "L", fill=255, font_size=film.height // 12)
    return image


def _noise(film: Image.Image, rng: Rng) -> Image.Image:
    image = Image.fromarray(rng.integers(0, 256, film.size, np.uint8))
    return image.filter(ImageFilter.GaussianBlur(float(rng.choice([0, 0, 3, 12]))))


@cache
def _photographs() -> list[Image.Image]:
    return [Image.fromarray(pixels).convert("L") for pixels in load_sample_images().images]


def _photograph(film: Image.Image, rng: Rng) -> Image.Image:
    left, top = rng.uniform(0, 0.4, 2)
    return _crop(_photographs()[rng.integers(2)], left, top, left + 0.6, top + 0.6)


def _text_page(film: Image.Image, rng: Rng) -> Image.Image:
    page, step = Image.new("L", film.size, 255), int(rng.integers(10, 24))
    for top in range(step, film.height - step, step):
        line = "".join(rng.choice(list("abcdefghilmnoprstu    "), rng.integers(10, 40)))
        ImageDraw.Draw(page).text((step, top), line, fill=0)
    return page


def _axial_slice(film: Image.Image, rng: Rng) -> Image.Image:
    """A drawing of a CT slice: a body, two lungs and a vertebra."""
    image = Image.new("L", film.size)
    parts = [(0.5, 0.5, 0.45, 0.34, 170), (0.3, 0.5, 0.14, 0.24, 30), (0.7, 0.5, 0.14, 0.24, 30)]
    for *shape, grey in [*parts, (0.5, 0.7, 0.06, 0.06, 255)]:
        x, y, a, b = np.array(shape) * rng.uniform(0.92, 1.08, 4) * film.width
        ImageDraw.Draw(image).ellipse((x - a, y - b, x + a, y + b), fill=int(grey))
    return image.filter(ImageFilter.GaussianBlur(2))


def _shuffled(film: Image.Image, rng: Rng) -> Image.Image:
    side = film.width // 4
    tiles = np.asarray(film)[: 4 * side, : 4 * side].reshape(4, side, 4, side).swapaxes(1, 2)
    mixed = rng.permutation(tiles.reshape(16, side, side)).reshape(4, 4, side, side)
    return Image.fromarray(mixed.swapaxes(1, 2).reshape(4 * side, 4 * side))


def _montage(film: Image.Image, rng: Rng) -> Image.Image:
    return Image.fromarray(np.tile(np.asarray(film), (int(rng.integers(1, 3)), 2)))


def _screenshot(film: Image.Image, rng: Rng) -> Image.Image:
    screen = Image.new("L", (2 * film.width, 2 * film.height), int(rng.integers(256)))
    screen.paste(film, (int(rng.integers(film.width)), int(rng.integers(film.height))))
    return screen


# Each with the warning that it should get.
DEVELOPED: dict[str, tuple[str, Fault]] = {
    "Turned a quarter": ("turned", lambda film, rng: film.rotate(rng.choice([90, 270]))),
    "Upside down": ("turned", lambda film, rng: film.rotate(180)),
    "Tilted 45°": ("turned", lambda film, rng: film.rotate(rng.choice([-45, 45]))),
    "Negative": ("negative", lambda film, rng: ImageOps.invert(film)),
    "Half of the film": ("partial", _half),
    "A quarter of the film": ("partial", _quarter),
    "Half covered": ("partial", _half_covered),
    "Blank, with a marker": ("blank", _blank),
    "Noise": ("not_a_radiograph", _noise),
}
# No feature, example or threshold was chosen by these, so they are scored on the test split only.
KEPT_OUT: dict[str, Fault] = {
    "Crops of two photographs": _photograph,
    "Page of text": _text_page,
    "Drawn CT slice": _axial_slice,
    "Shuffled tiles": _shuffled,
    "Two or four films in one": _montage,
    "Small film in a screenshot": _screenshot,
    "Solarised": lambda film, rng: ImageOps.solarize(film),
    "Mirrored left to right": lambda film, rng: ImageOps.mirror(film),
}


def _spoil(films: Images, fault: Fault, stretch: bool = True) -> Images:
    """Resized and stretched to the full grey range, as ingest would store them."""
    rng = np.random.default_rng(0)
    images = (fault(Image.fromarray(film), rng).resize(films.shape[1:]) for film in films)
    return np.stack(
        [np.asarray(ImageOps.autocontrast(image) if stretch else image) for image in images]
    )


def _print_row(name: str, images: Images, checks: list[InputCheck], fault: str = "") -> None:
    found = [check.warnings(images) for check in checks]
    cells = [f"{np.mean([bool(one) for one in warnings]):.1%}" for warnings in found]
    named = f"{np.mean([WARNINGS[fault] in one for one in found[0]]):.1%}" if fault else ""
    print("|", " | ".join([name, str(len(images)), cells[0], named, *cells[1:]]), "|", flush=True)


def _timed_fit(frontals: Images, laterals: Images, seed: int) -> InputCheck:
    start = time.process_time()
    check = fit_input_check(frontals, laterals, seed)
    seconds = time.process_time() - start
    print(f"Fit on {len(frontals)} frontals and {len(laterals)} laterals: {seconds:.1f} CPU s")
    return check


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, default=Path())
    parser.add_argument("--split", choices=["validation", "test"], default="validation")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    store = RowFile(arguments.workspace / artifacts.IMAGES)
    columns = ["source", "split", "image_rows", "views"]
    studies = pq.read_table(arguments.workspace / artifacts.STUDIES, columns=columns).to_pylist()

    def images(split: str, view: str, source: str | None = None) -> Images:
        return store.take(
            row
            for study in studies
            if study["split"] == split and source in (None, study["source"])
            for row, its_view in zip(study["image_rows"], study["views"], strict=True)
            if its_view == view
        )

    frontals, laterals = (images("train", view)[:_MAX_FRONTALS] for view in ("frontal", "lateral"))
    few = np.random.default_rng(arguments.seed).permutation(frontals)[:_FEW]
    fits = {
        "All training images": (frontals, laterals),
        "No laterals": (frontals, laterals[:0]),
        f"{_FEW} studies": (few, laterals[:_FEW]),
        f"{_FEW}, no laterals": (few, laterals[:0]),
    }
    checks = [_timed_fit(*films, arguments.seed) for films in fits.values()]
    films = images(arguments.split, "frontal")
    start = time.process_time()
    checks[0].warnings(films)
    print(f"Checking: {1000 * (time.process_time() - start) / len(films):.2f} CPU ms an image\n")

    first, *others = fits
    print("|", " | ".join(["Input", "Images", first, "Named rightly", *others]), "|")
    print("|---" * (len(fits) + 3) + "|")
    _print_row("Real frontals", films, checks)
    if len(side_views := images(arguments.split, "lateral")):
        _print_row("Real laterals", side_views, checks, "lateral")
    for name, (warning, fault) in DEVELOPED.items():
        _print_row(name, _spoil(films, fault, stretch=warning != "blank"), checks, warning)
    if arguments.split == "test":
        for name, fault in KEPT_OUT.items():
            _print_row(f"Kept out: {name}", _spoil(films, fault), checks)
    for source in sorted({study["source"] for study in studies if study["split"] == "pool"}):
        if len(pool := images("pool", "frontal", source)):
            _print_row(f"Pool frontals: {source}", pool, checks)


if __name__ == "__main__":
    main()
