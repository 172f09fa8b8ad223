"""How many wrong inputs the input check refuses, and how many real films.

DATA holds `openi` (with Kaggle's projections and R2Gen's split), `nih`, `nih_test` and `cohen`,
each with an `images` folder, and `not_chest`, a folder of limb films and scans. Films are spoiled
by code of its own, which the fitting does not use.
"""

import argparse
import csv
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from sklearn.datasets import load_sample_images

from radscribe.data.images.choice import choose
from radscribe.data.images.files import find_images
from radscribe.data.images.pixels import Radiograph, read_picture, scaled
from radscribe.models.input_check import WARNINGS, InputCheck, fit_input_check

Images = NDArray[np.uint8]
Rng = np.random.Generator
Fault = Callable[[Image.Image, Rng], Image.Image]

_SIZE, _PUBLIC_FILMS, _SPOILED_FILMS = 128, 3600, 200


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


FAULTS: dict[str, Fault] = {
    "Turned a quarter": lambda film, rng: film.rotate(rng.choice([90, 270])),
    "Upside down": lambda film, rng: film.rotate(180),
    "Tilted 45°": lambda film, rng: film.rotate(rng.choice([-45, 45])),
    "Negative": lambda film, rng: ImageOps.invert(film),
    "Half of the film": _half,
    "A quarter of the film": _quarter,
    "Half covered": _half_covered,
    "Blank, with a marker": _blank,
    "Noise": _noise,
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


def _decode(paths: Iterable[Path]) -> Images:
    return np.stack([scaled(path, read_picture(path), _SIZE, False) for path in paths])


def _openi(folder: Path, split: str) -> tuple[Images, Images]:
    """The frontal and the lateral image of each study that has both."""
    views: dict[str, dict[str, Path]] = defaultdict(dict)
    files = {path.stem: path for path in find_images(folder / "images")}
    for row in csv.DictReader((folder / "indiana_projections.csv").read_text().splitlines()):
        if path := files.get("CXR" + row["filename"].removesuffix(".dcm.png")):
            views["CXR" + row["uid"]].setdefault(row["projection"], path)
    entries = json.loads((folder / "annotation.json").read_text())[split]
    pairs = [pair for one in entries if len(pair := views[one["id"].partition("_")[0]]) == 2]
    return _decode(pair["Frontal"] for pair in pairs), _decode(pair["Lateral"] for pair in pairs)


def _cohen(folder: Path) -> dict[str, Images]:
    kinds = defaultdict(list)
    for row in csv.DictReader((folder / "metadata.csv").read_text("utf-8").splitlines(True)):
        kind = "CT" if row["modality"] == "CT" else "laterals" if row["view"] == "L" else "frontals"
        if (path := folder / "images" / row["filename"]).is_file():
            kinds[f"cohen {kind}"].append(path)
    return {kind: _decode(paths) for kind, paths in kinds.items()}


def _cell(check: InputCheck, images: Images) -> str:
    verdicts = check.judge(images)
    refused = sum(bool(verdict.refusal) for verdict in verdicts)
    return f"{refused} ({sum(bool(verdict.warning) for verdict in verdicts)})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    data = parser.parse_args().data
    frontals, laterals = _openi(data / "openi", "train")
    nih = find_images(data / "nih/images")
    checks = {}
    for seed in range(3):
        rng = np.random.default_rng(seed)
        few = np.sort(rng.permutation(len(frontals))[: len(frontals) // 10])
        public = _decode(nih[row] for row in np.sort(rng.permutation(len(nih))[:_PUBLIC_FILMS]))
        start = time.process_time()
        checks[f"Seed {seed}"] = fit_input_check(frontals[few], laterals[few], seed, public)
        print(f"Fitting on 10% of Open-i and nih: {time.process_time() - start:.0f} CPU s")
    checks["No laterals"] = fit_input_check(frontals[few], laterals[:0], seed, public)
    checks["No laterals or nih"] = fit_input_check(frontals[few], laterals[:0], seed)

    films, side_views = _openi(data / "openi", "test")
    start = time.process_time()
    right = 0
    for pair in zip(side_views, films, strict=True):
        right += next(iter(choose([Radiograph(one, view="frontal") for one in pair]).views))
        checks["Seed 0"].judge(pair[1][None])
    milliseconds = 1000 * (time.process_time() - start) / len(films)
    print(f"With both views tagged PA, the frontal is chosen in {right} of {len(films)} studies")
    print(f"Choosing and checking: {milliseconds:.1f} CPU ms a study\n")

    inputs = {"Open-i frontals": films, "nih_test": _decode(find_images(data / "nih_test/images"))}
    inputs |= _cohen(data / "cohen") | {"Open-i laterals": side_views}
    inputs["not_chest"] = _decode(find_images(data / "not_chest"))
    some = films[:_SPOILED_FILMS]
    inputs |= {name: _spoil(some, fault, fault is not _blank) for name, fault in FAULTS.items()}
    print("| Refused (warned of) | Images |", " | ".join(checks), "|\n" + "|---" * 7 + "|")
    for name, images in inputs.items():
        cells = (_cell(check, images) for check in checks.values())
        print(f"| {name} | {len(images)} |", " | ".join(cells), "|")
    for name, check in checks.items():
        named = sum(verdict.refusal == WARNINGS["lateral"] for verdict in check.judge(side_views))
        print(f"{name}: {named} of Open-i's laterals are refused as laterals")


if __name__ == "__main__":
    main()
