"""Draws a frontal chest as a sum of soft shapes of attenuation.

Coordinates are the chest's own: x runs from -1 at the patient's right to 1, y from -1 at the neck.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radscribe.data.phantom.cases import SEVERITIES, Finding
from radscribe.data.sources.entry import Box

SIZE = 160
Field = NDArray[np.floating]
_SIGNS = {"left": (1,), "right": (-1,), "bilateral": (-1, 1), None: (0,)}
_ZONE_HEIGHT = {"upper": -0.42, "middle": -0.1, "lower": 0.2}


@dataclass(frozen=True)
class _Chest:
    x: Field
    y: Field
    lungs: Field
    """How much air there is at each pixel, from 0 to 1."""
    base: float
    """The height of the diaphragm."""

    def blob(self, x: float, y: float, rx: float, ry: float, edge: float = 0.1) -> Field:
        return _step(1 - np.hypot((self.x - x) / rx, (self.y - y) / ry), edge)


def draw(findings: list[Finding], rng: np.random.Generator) -> tuple[NDArray[np.uint8], list[Box]]:
    chest = _build(rng)
    heart = _heart(chest, findings, rng)
    # What fills a lung can at most make it as dense as the tissue around it.
    air = chest.lungs * (1 - heart)
    added = np.zeros_like(air)
    boxes = []
    for finding in findings:
        size = SEVERITIES.index(finding.severity) + rng.uniform(-0.2, 0.2)
        for sign in _SIGNS[finding.side]:
            filled, extra = _shadow(chest, finding, sign, size, rng)
            shadow = heart if finding.label == "Cardiomegaly" else filled * chest.lungs + extra
            boxes.append(_box(finding.label, np.abs(shadow)))
            strength = 0.5 if finding.faint else 1.0
            air = air * (1 - strength * filled)
            added += strength * extra
    vessels = np.exp(-((np.abs(chest.x) - 0.2) ** 2 + (chest.y + 0.1) ** 2) / 0.12)
    markings = air * (0.03 * _texture(rng, 40) + vessels * (0.09 + 0.045 * _texture(rng, 28)))
    body = _step(rng.uniform(0.9, 1.0) - np.abs(chest.x), 0.03)
    body *= _step(
        chest.y + 0.88 - 0.3 * np.abs(chest.x) + np.exp(-np.square(25 * chest.x**2)), 0.03
    )
    tissue = rng.uniform(0.55, 0.68) + 0.08 * chest.y + 0.02 * _texture(rng, 5)
    image = body * (tissue - 0.42 * air + 0.06 * heart + markings + _bones(chest, rng) + added)
    exposed = np.clip(image, 0, None) ** rng.uniform(0.8, 1.25) * rng.uniform(0.85, 1.05)
    exposed += rng.normal(0.03, rng.uniform(0.005, 0.02), image.shape)
    return np.asarray(np.clip(exposed, 0, 1) * 255, np.uint8), boxes


def _box(label: str, shadow: Field) -> Box:
    rows, columns = np.nonzero(shadow >= 0.5 * shadow.max())
    x, y = columns.min(), rows.min()
    edges = np.array([x, y, columns.max() + 1 - x, rows.max() + 1 - y]) / SIZE
    return Box(label, *edges.tolist())


def _step(distance: Field, edge: float) -> Field:
    return np.asarray(0.5 + 0.5 * np.tanh(distance / edge), np.float32)


def _texture(rng: np.random.Generator, cells: int) -> Field:
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((SIZE, SIZE), Image.Resampling.BICUBIC))


def _build(rng: np.random.Generator) -> _Chest:
    down, across = np.mgrid[-1 : 1 : SIZE * 1j, -1 : 1 : SIZE * 1j].astype(np.float32)
    tilt = float(rng.normal(0, 0.03))
    x = (across + tilt * down) / rng.uniform(0.86, 1.04) + rng.uniform(-0.05, 0.05)
    y = (down - tilt * across) / rng.uniform(0.9, 1.08) + rng.uniform(-0.06, 0.06)
    base, out = rng.uniform(0.42, 0.56), np.abs(x)
    cage = _step(1 - ((out - 0.3) / 0.5) ** 2 - np.clip((0.25 - y) / 1.0, 0, None) ** 2.6, 0.08)
    dome = base + 0.04 * (x > 0) + 1.1 * (out - 0.38) ** 2
    lungs = cage * _step(out - rng.uniform(0.09, 0.13), 0.035) * _step(dome - y, 0.025)
    return _Chest(x, y, lungs, base)


def _heart(chest: _Chest, findings: list[Finding], rng: np.random.Generator) -> Field:
    width = rng.uniform(0.25, 0.32)
    for finding in findings:
        if finding.label == "Cardiomegaly":
            grown = 0.0 if finding.faint else 0.05 * SEVERITIES.index(finding.severity) + 0.03
            width = rng.uniform(0.36, 0.39) + grown
    ventricles = chest.blob(0.3 * width, chest.base - 0.18, width, 0.18 + 0.45 * width, 0.08)
    return np.maximum(ventricles, chest.blob(0.1, -0.36, 0.1, 0.1, 0.2))


def _bones(chest: _Chest, rng: np.random.Generator) -> Field:
    out, y = np.abs(chest.x), chest.y
    phase = (y - 0.55 * (out - 0.25) ** 2) * rng.uniform(33, 40) + rng.uniform(0, 6.3)
    ribs = _step(np.sin(phase) - 0.35, 0.35) * _step(0.85 - out, 0.03) * _step(0.6 - y, 0.15)
    ribs *= _step(out - 0.1, 0.04) * _step(y + 0.75 - 0.45 * out**2, 0.05)
    spine = _step(0.075 - out, 0.02) * (0.85 + 0.15 * np.sin(y * 55))
    collar = y + 0.56 + rng.uniform(0.12, 0.28) * out
    clavicles = _step(0.022 - np.abs(collar), 0.012) * _step(out - 0.08, 0.02)
    trachea = _step(0.03 - out, 0.012) * _step(-0.3 - y, 0.05)
    density = rng.uniform(0.05, 0.1)
    return np.asarray(density * (ribs + 1.2 * clavicles) + 0.13 * spine - 0.15 * trachea)


def _shadow(
    chest: _Chest, finding: Finding, sign: int, size: float, rng: np.random.Generator
) -> tuple[Field | float, Field | float]:
    """The share of the air that a finding displaces, and the attenuation that it adds."""
    out, y = sign * chest.x, chest.y
    x0 = sign * rng.uniform(0.42, 0.55)
    y0 = _ZONE_HEIGHT.get(finding.zone or "", 0.0) + rng.uniform(-0.05, 0.05)
    match finding.label:
        case "Pleural Effusion":
            meniscus = chest.base - 0.06 - 0.17 * size - 0.75 * np.clip(out - 0.3, 0, None) ** 2
            return _step(y - meniscus, 0.035) * (out > 0), 0.0
        case "Consolidation":
            radius = 0.17 + 0.04 * size
            cloud = chest.blob(x0, y0, radius, radius, 0.4)
            return np.clip(cloud * (0.8 + 0.22 * _texture(rng, 30)), 0, 1), 0.0
        case "Lung Lesion":
            radius = 0.055 + 0.022 * size
            return 0.0, 0.36 * chest.blob(x0, y0, radius, radius, 0.15)
        case "Atelectasis":
            line = y - chest.base + rng.uniform(0.2, 0.3) - rng.uniform(-0.25, 0.25) * (out - 0.5)
            band = _step(0.014 + 0.007 * size - np.abs(line), 0.012)
            return 0.0, 0.3 * band * _step(0.2 - np.abs(out - 0.52), 0.05) * chest.lungs
        case "Edema":
            wings = np.exp(-((np.abs(chest.x) - 0.25) ** 2 + 0.6 * y**2) / (0.13 + 0.04 * size))
            return np.clip(wings * (0.5 + 0.1 * size + 0.25 * _texture(rng, 45)), 0, 1), 0.0
        case "Pneumothorax":
            rim = np.hypot((out - 0.15) / (0.52 - 0.08 * size), (y - 0.3) / (0.8 - 0.12 * size)) - 1
            pleura = np.exp(-((rim / 0.03) ** 2))
            return 0.0, (0.14 * pleura - 0.17 * _step(rim, 0.03)) * chest.lungs * (out > 0)
        case "Hernia":
            radius = 0.12 + 0.03 * size
            sac = chest.blob(0.05, chest.base - 0.08, radius, radius)
            return 0.0, sac * (0.12 - 0.4 * _step(chest.base - 0.08 - y, 0.01))
        case "Support Devices":
            box = chest.blob(sign * 0.58, -0.4 + y0, 0.11, 0.085, 0.06)
            curve = np.hypot((out - 0.5) / 0.52, (y - 0.15) / 0.62) - 1
            lead = np.exp(-((curve / 0.018) ** 2)) * (out < 0.52) * (y < 0.35)
            return 0.0, np.maximum(0.6 * box, 0.25 * lead)
    return 0.0, 0.0  # The heart is drawn with the anatomy.
