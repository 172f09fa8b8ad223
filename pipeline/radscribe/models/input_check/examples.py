"""The classifier's training examples: a run's own films, varied a little or spoiled."""

import math
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter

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
        varied, limb = _varied(film, rng), _limb(rng)
        is_real = len(laterals) and rng.random() < 0.7
        side_view = rng.choice(laterals) if is_real else _imitated_lateral(film, rng)
        lateral = _varied(side_view, rng, angle=rng.normal(0, 10))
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
            (_varied(limb, rng), Kind.NOT_A_RADIOGRAPH),
            (_varied(limb, rng), Kind.NOT_A_RADIOGRAPH),
            (_varied(_axial_slice(rng), rng), Kind.NOT_A_RADIOGRAPH),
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
    """A body in air with one lung field, for runs without laterals. The field is one of the film's
    lungs, or both with the mediastinum cut out."""
    line = np.linspace(-1, 1, SOURCE_SIZE)
    if rng.random() < 0.5:
        columns = (line < -rng.uniform(0.15, 0.4)) | (line > rng.uniform(0.2, 0.5))
    else:
        columns = rng.choice([-1, 1]) * line < rng.uniform(0, 0.2)
    half_width = rng.uniform(0.55, 1)
    margins = np.round(SOURCE_SIZE * (1 - half_width) * rng.uniform(0, 0.6, 2)).astype(int)
    grey = _source(np.pad(film[:, columns], np.array([(0, 0), margins]), "edge"))
    outline = half_width - rng.uniform(0, 0.6) * line[:, None].clip(None, 0) ** 2
    body = 0.5 + 0.5 * np.tanh((outline - np.abs(line - rng.normal(0, 0.08))) / 0.05)
    shoulders = rng.uniform(0.3, 0.9) * np.exp(-(((line[:, None] + 1) / 0.5) ** 2))
    return np.asarray(body * (grey + shoulders * (255 - grey)), np.uint8)


def _source(picture: Picture) -> Picture:
    return np.asarray(Image.fromarray(picture).resize((SOURCE_SIZE, SOURCE_SIZE)))


def _limb(rng: np.random.Generator) -> Picture:
    """Bones in soft tissue, often inside a collimator's bright frame. Such a film has a bright
    middle between two dark fields and two bright walls, as a chest has."""
    bones = Image.new("L", (SOURCE_SIZE, SOURCE_SIZE))
    joint = SOURCE_SIZE * rng.normal(0.5, (0.06, 0.25))
    for direction in np.array([0, math.pi]) + rng.normal(0, 0.2, 2):
        count = rng.integers(1, 6)
        for angle in direction + rng.normal(0, rng.uniform(0.05, 0.5), count):
            start = joint + rng.normal(0, 0.05 * SOURCE_SIZE, 2)
            length = SOURCE_SIZE * rng.uniform(0.3, 1)
            end = start + length * np.array([np.sin(angle), np.cos(angle)])
            width = round(SOURCE_SIZE * rng.uniform(0.08, 0.35) / count)
            ImageDraw.Draw(bones).line([*start, *end], int(rng.integers(100, 256)), width)
    tissue = bones.filter(ImageFilter.GaussianBlur(rng.uniform(2, 12)))
    layers = [bones, tissue, _source(_noise(rng))]
    grey = np.average(np.array(layers), 0, rng.uniform(0, (1, 2, 0.3))) * rng.uniform(0.5, 1.5)
    picture = (grey + rng.uniform(0, 80)).clip(0, 255).astype(np.uint8)
    if rng.random() < 0.25:  # Two views side by side
        picture = np.hstack([picture, picture[:, ::-1]])
    frame = rng.integers(0, SOURCE_SIZE // 3, (2, 2)) * (rng.random() < 0.6)
    brightness = rng.choice([255, int(rng.integers(256))])
    return _source(np.pad(picture, frame, constant_values=brightness))


def _axial_slice(rng: np.random.Generator) -> Picture:
    """A symmetric oval in air, with two darker ovals in it, as a scan of a trunk or a head is."""
    line = np.linspace(-1, 1, SOURCE_SIZE)

    def oval(x: float, width: float, height: float) -> NDArray[np.float64]:
        radius = np.hypot((np.abs(line) - x) / width, line[:, None] / height)
        return np.asarray(0.5 + 0.5 * np.tanh((1 - radius) / rng.uniform(0.03, 0.15)))

    texture = _source(_noise(rng)) / 255
    grey = 1 - rng.uniform(0.1, 0.9) * (texture + texture[:, ::-1]) / 2
    width, height = rng.uniform(0.6, 1.1), rng.uniform(0.5, 1)
    organs = oval(0.43 * width, width * rng.uniform(0.1, 0.4), height * rng.uniform(0.3, 0.8))
    grey *= oval(0, width, height) * (1 - rng.uniform(0, 1) * organs)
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
