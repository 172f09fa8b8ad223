"""Gradient-orientation and tone features of a thumbnail, which show layout and little disease."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Images = NDArray[np.uint8]
"""[n, size, size], grey, with bone bright."""
Floats = NDArray[np.float32]

THUMBNAIL = 32
_CELLS, _ORIENTATIONS = 8, 8
_CELL = THUMBNAIL // _CELLS
_BATCH = 128


def resized(images: Images, size: int) -> Images:
    small = np.empty((len(images), size, size), np.uint8)
    for into, image in zip(small, images, strict=True):
        into[:] = np.asarray(Image.fromarray(image).resize((size, size), Image.Resampling.BOX))
    return small


def describe(thumbnails: Images) -> Floats:
    """[n, THUMBNAIL, THUMBNAIL] to [n, features], whatever the brightness and contrast."""
    batches = np.array_split(thumbnails, len(thumbnails) // _BATCH + 1)
    return np.concatenate([_describe(batch.astype(np.float32)) for batch in batches])


def _describe(grey: Floats) -> Floats:
    grey = grey - grey.mean((1, 2), keepdims=True)
    grey /= grey.std((1, 2), keepdims=True) + 1
    tones = grey.reshape(-1, _CELLS, _CELL, _CELLS, _CELL).mean((2, 4))
    edges = _orientation_histograms(grey).reshape(len(grey), _CELLS**2 * _ORIENTATIONS)
    return np.hstack([edges, 0.4 * tones.reshape(len(grey), _CELLS**2)], dtype=np.float32)


def _orientation_histograms(grey: Floats) -> Floats:
    """[n, cells, cells, orientations]. Orientations are signed, so that a negative differs."""
    down, across = np.gradient(grey, axis=(1, 2))
    strength = np.sqrt(down**2 + across**2)
    position = np.arctan2(down, across) * np.float32(_ORIENTATIONS / (2 * np.pi))
    lower = np.floor(position)
    upper_vote = strength * (position - lower)
    line = np.arange(THUMBNAIL) // _CELL
    cell = np.arange(len(grey))[:, None, None] * _CELLS**2 + line[:, None] * _CELLS + line
    first_bin, bins = cell * _ORIENTATIONS, len(grey) * _CELLS**2 * _ORIENTATIONS
    orientation = lower.astype(np.int32)
    votes = sum(
        np.bincount((first_bin + (orientation + step) % _ORIENTATIONS).ravel(), vote.ravel(), bins)
        for step, vote in enumerate([strength - upper_vote, upper_vote])
    )
    histograms = np.asarray(votes, np.float32).reshape(-1, _CELLS, _CELLS, _ORIENTATIONS)
    # The constant keeps a flat cell near zero, where its noise would otherwise count as an edge.
    return np.sqrt(histograms / (histograms.sum(-1, keepdims=True) + 1))
