"""The classifier's training examples: a run's own films, varied a little or spoiled."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radscribe.models.input_check.features import THUMBNAIL, Images

SOURCE_SIZE = 3 * THUMBNAIL
"""Large enough that a crop is as sharp as a whole film once both are thumbnails."""

Picture = NDArray[np.uint8]


class Kind(IntEnum):
    ORDINARY = 0
    TURNED = 1
    NEGATIVE = 2
    LATERAL = 3
    PARTIAL = 4
    NOT_A_RADIOGRAPH = 5


def make_examples(
    frontals: Images, laterals: Images, rounds: int, rng: np.random.Generator
) -> tuple[Images, NDArray[np.int64]]:
    """Thumbnails and their kinds. Each round takes the next frontal and makes every kind of it."""
    examples: list[tuple[Picture, Kind]] = []
    for number in range(rounds):
        film = frontals[number % len(frontals)]
        varied = _varied(film, rng)
        if len(laterals) and rng.random() < 0.7:
            lateral = _varied(laterals[rng.integers(len(laterals))], rng)
        else:
            lateral = _imitated_lateral(film, rng)
        examples += [
            (_view(film), Kind.ORDINARY),
            (varied, Kind.ORDINARY),
            (_varied(film, rng), Kind.ORDINARY),
            (_varied(film, rng), Kind.ORDINARY),
            (np.rot90(varied, int(rng.integers(1, 4))), Kind.TURNED),
            (_varied(film, rng, angle=rng.uniform(30, 330)), Kind.TURNED),
            (255 - varied, Kind.NEGATIVE),
            (lateral[:, :: rng.choice([-1, 1])], Kind.LATERAL),
            (_cropped(film, rng), Kind.PARTIAL),
            (_cropped(film, rng), Kind.PARTIAL),
            (_covered(varied, rng), Kind.PARTIAL),
            (_noise(rng), Kind.NOT_A_RADIOGRAPH),
            (_other_body_part(rng), Kind.NOT_A_RADIOGRAPH),
            (_garbled(varied, rng), Kind.NOT_A_RADIOGRAPH),
        ]
    return np.stack([picture for picture, _ in examples]), np.array([kind for _, kind in examples])


def _view(
    film: Picture,
    centre: tuple[float, float] = (0.5, 0.5),
    extent: tuple[float, float] = (1, 1),
    angle: float = 0,
    outside: int = 0,
) -> Picture:
    """A thumbnail of a window on the film, given as (x, y) shares of it."""
    size = len(film)
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    a, b, d, e = extent[0] * cos, -extent[1] * sin, extent[0] * sin, extent[1] * cos
    matrix = (a, b, size * (centre[0] - (a + b) / 2), d, e, size * (centre[1] - (d + e) / 2))
    window = Image.fromarray(film).transform(
        (size, size), Image.Transform.AFFINE, matrix, fillcolor=outside
    )
    return np.asarray(window.reduce(size // THUMBNAIL))


def _varied(film: Picture, rng: np.random.Generator, angle: float = 0) -> Picture:
    """As positioning and exposure vary, so that a portable film still counts as ordinary."""
    zoom = rng.uniform(0.78, 1.1) if rng.random() < 0.75 else rng.uniform(1.1, 1.35)
    extent = (zoom * rng.uniform(0.92, 1.08), zoom * rng.uniform(0.9, 1.1))
    centre = (
        rng.normal(0.5, 0.03),
        rng.normal(0.48, 0.05) + max(zoom - 1, 0) * rng.uniform(0, 0.4),
    )
    margin = int(rng.integers(256)) if rng.random() < 0.3 else 0
    grey = _view(film, centre, extent, angle + rng.normal(0, 5), margin) / 255
    if rng.random() < 0.4:
        grey = _with_opacity(grey, rng)
    if rng.random() < 0.4:
        grey = _equalised(grey, rng)
    if rng.random() < 0.25:  # A narrow window
        grey = (grey * rng.uniform(1, 1.5) - rng.uniform(0, 0.25)).clip(0, 1)
    if rng.random() < 0.25:  # A marker, a caption or a pacemaker
        top, left = rng.integers(THUMBNAIL, size=2)
        grey[top : top + rng.integers(1, 5), left : left + rng.integers(2, 8)] = rng.integers(2)
    return (255 * grey ** math.exp(rng.normal(0, 0.3))).astype(np.uint8)


def _with_opacity(grey: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """Whiten part of a lung, since a large effusion or consolidation is not a wrong input."""
    line = np.linspace(0, 1, THUMBNAIL)
    across = (line - rng.choice([0.27, 0.73])) / 0.22
    down = (line[:, None] - rng.uniform(0.35, 0.75)) / rng.uniform(0.15, 0.4)
    density = rng.uniform(0.5, 1) * np.exp(-((across**2 + down**2) ** 2))
    soft_tissue = grey[THUMBNAIL // 2 :, THUMBNAIL // 2].mean()
    return grey + density * np.maximum(soft_tissue - grey, 0)


def _equalised(grey: NDArray[np.float64], rng: np.random.Generator) -> NDArray[np.float64]:
    """Weaken the broad contrast and keep the detail, as the processing of portable films does."""
    line = np.arange(THUMBNAIL)
    blur = np.exp(-0.5 * ((line - line[:, None]) / rng.uniform(1.5, 5)) ** 2)
    blur /= blur.sum(1, keepdims=True)
    grey = np.maximum(grey, np.quantile(grey, rng.uniform(0, 0.15)))
    flat = grey - rng.uniform(0.4, 0.9) * (blur @ grey @ blur.T)
    return (flat - flat.min()) / (np.ptp(flat) + 1e-6)


def _cropped(film: Picture, rng: np.random.Generator) -> Picture:
    """A window that loses over a third of the film's width or height."""
    short, other = rng.uniform(0.35, 0.62), min(rng.uniform(0.35, 1.4), 1)
    width, height = (short, other) if rng.random() < 0.5 else (other, short)
    x, y = rng.uniform(-0.4, 1.4, 2).clip(0, 1)  # Often against an edge of the film.
    centre = (width / 2 + x * (1 - width), height / 2 + y * (1 - height))
    crop = _view(film, centre, (width, height))
    # Some crops are equalised too, or that look alone would mark a film as whole.
    return (255 * _equalised(crop / 255, rng)).astype(np.uint8) if rng.random() < 0.25 else crop


def _covered(thumbnail: Picture, rng: np.random.Generator) -> Picture:
    covered = thumbnail.copy()
    rows = round(rng.uniform(0.4, 0.65) * THUMBNAIL)
    np.rot90(covered, int(rng.integers(4)))[:rows] = rng.choice([0, 0, 128, 255])
    return covered


def _imitated_lateral(film: Picture, rng: np.random.Generator) -> Picture:
    """One lung field with the spine behind it and air around it, for runs without laterals."""
    centre = (0.5 + rng.choice([-1, 1]) * rng.uniform(0.17, 0.26), rng.uniform(0.45, 0.55))
    grey = _view(film, centre, (rng.uniform(0.5, 0.75), rng.uniform(0.85, 1)), rng.normal(0, 5))
    line = np.linspace(-1, 1, THUMBNAIL)
    spine = rng.normal(0, 0.08) + rng.normal(0, 0.1) * line[:, None]
    half_width = rng.uniform(0.65, 0.95) - rng.uniform(0, 0.4) * line[:, None].clip(None, 0) ** 2
    body = 0.5 + 0.5 * np.tanh((half_width - np.abs(line - spine)) / 0.08)
    shoulders = rng.uniform(0.3, 0.9) * np.exp(-(((line[:, None] + 1) / 0.5) ** 2))
    return np.asarray(body * (grey + shoulders * (255 - grey)), np.uint8)


def _other_body_part(rng: np.random.Generator) -> Picture:
    """A symmetric oval in air, as a limb, a skull or an axial slice with its two lungs is."""
    line = np.linspace(-1, 1, THUMBNAIL)

    def oval(x: float, y: float, width: float, height: float) -> NDArray[np.float64]:
        radius = np.hypot((np.abs(line) - x) / width, (line[:, None] - y) / height)
        return np.asarray(0.5 + 0.5 * np.tanh((1 - radius) / rng.uniform(0.03, 0.15)))

    texture = _noise(rng) / 255
    grey = 1 - rng.uniform(0.1, 0.8) * (texture + texture[:, ::-1]) / 2
    if rng.random() < 0.5:
        y, width, height = rng.normal(0, 0.08), rng.uniform(0.75, 1.1), rng.uniform(0.5, 0.85)
        lungs = oval(
            0.43 * width, y, width * rng.uniform(0.25, 0.4), height * rng.uniform(0.6, 0.8)
        )
        grey *= oval(0, y, width, height) * (1 - rng.uniform(0.6, 1) * lungs)
    else:
        grey *= oval(0, rng.normal(0, 0.2), rng.uniform(0.25, 1.1), rng.uniform(0.7, 3))
    return np.asarray(255 * grey / grey.max(), np.uint8)


def _garbled(thumbnail: Picture, rng: np.random.Generator) -> Picture:
    """Several films on one sheet, or one whose bright tones have wrapped round or folded over."""
    if rng.random() < 0.4:
        across, down = [(2, 1), (1, 2), (2, 2)][rng.integers(3)]
        sheet = Image.fromarray(np.tile(thumbnail, (down, across)))
        return np.asarray(sheet.reduce((across, down)))
    limit = np.quantile(thumbnail, rng.uniform(0.2, 0.6))
    bright = thumbnail - limit if rng.random() < 0.3 else limit * (255 - thumbnail) / (256 - limit)
    grey = np.where(thumbnail > limit, bright, thumbnail)
    return np.asarray(255 * grey / (grey.max() + 1), np.uint8)


def _noise(rng: np.random.Generator) -> Picture:
    """A random field, from white noise to smooth clouds, sometimes cut into flat shapes."""
    cells = round(2 * (THUMBNAIL / 2) ** rng.random())
    coarse = Image.fromarray(rng.integers(0, 256, (cells, cells), np.uint8))
    field = np.asarray(coarse.resize((THUMBNAIL, THUMBNAIL), Image.Resampling.BICUBIC))
    return field // 86 * 127 if rng.random() < 0.25 else field
