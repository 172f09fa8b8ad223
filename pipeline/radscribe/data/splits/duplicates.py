"""Finds copies of held-out images, even resized, recompressed or of another contrast.

All chests are alike from afar, and so a coarse likeness only names candidates, by one matrix
product for each batch. The fine detail of ribs and vessels then decides.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from radscribe.core.progress import track
from radscribe.data.images.pixels import Pixels

COARSE_LIKENESS = 0.96
FINE_LIKENESS = 0.85
# A store under 64 pixels a side has lost most of the detail in which two chests differ.
FINE_LIKENESS_WHEN_SMALL = 0.96

_COARSE_SIDE, _FINE_SIDE = 16, 64
_CANDIDATES = 3
_BATCH = 256

Vectors = NDArray[np.float32]


def find_copies(
    read: Callable[[int], Pixels], rows: Sequence[int], originals: Sequence[int]
) -> dict[int, int]:
    """Those of the store's `rows` that show one of its `originals`, each with that original."""
    if not rows or not originals:
        return {}
    known = np.concatenate([coarse([read(row) for row in part]) for part in _batches(originals)])
    enough = FINE_LIKENESS if len(read(rows[0])) >= _FINE_SIDE else FINE_LIKENESS_WHEN_SMALL
    copies = {}
    for part in track(list(_batches(rows)), "Looking for copies of held-out images"):
        images = [read(row) for row in part]
        likenesses = coarse(images) @ known.T
        for row, image, likeness in zip(part, images, likenesses, strict=True):
            near = np.flatnonzero(likeness >= COARSE_LIKENESS)
            if not near.size:
                continue
            best = [originals[i] for i in near[np.argsort(-likeness[near])[:_CANDIDATES]]]
            details = fine([image, *map(read, best)])
            scores = details[1:] @ details[0]
            if scores.max() >= enough:
                copies[row] = best[int(scores.argmax())]
    return copies


def coarse(images: Sequence[Pixels]) -> Vectors:
    """Unit vectors [N, 256] of the shapes that set a chest apart from a blur of itself."""
    small = _shrunk(images, _COARSE_SIDE)
    return _unit(small - gaussian_filter(small, (0, 1.5, 1.5)))


def fine(images: Sequence[Pixels]) -> Vectors:
    """Unit vectors of fine detail, evened out so that outlines count no more than texture."""
    small = _shrunk(images, min(_FINE_SIDE, len(images[0])))
    detail = small - gaussian_filter(small, (0, 1, 1))
    return _unit(detail / np.sqrt(gaussian_filter(detail**2, (0, 2, 2)) + 1))


def _batches(rows: Sequence[int]) -> Iterator[Sequence[int]]:
    return (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))


def _shrunk(images: Sequence[Pixels], side: int) -> Vectors:
    smaller = [
        Image.fromarray(one).resize((side, side), Image.Resampling.BILINEAR) for one in images
    ]
    return np.stack([np.asarray(one, np.float32) for one in smaller])


def _unit(maps: Vectors) -> Vectors:
    vectors = maps.reshape(len(maps), -1)
    unit: Vectors = vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-6)
    return unit
