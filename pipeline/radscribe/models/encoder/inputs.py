"""A batch of studies as an encoder's input, from pixels or from cached features."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.training.noise import augment

_CHANCE_OF_ONE_VIEW = 0.3
Rngs = Sequence[np.random.Generator]


class Images(Protocol):
    cut: int

    def read(self, rows: list[int], noise: Rngs | None = None) -> Tensor:
        """These rows of the image store; noised where each has its random numbers."""


class Pixels:
    cut = 0

    def __init__(self, store: Path) -> None:
        self.store = RowFile(store)

    def read(self, rows: list[int], noise: Rngs | None = None) -> Tensor:
        pixels = torch.from_numpy(self.store.take(rows))
        return pixels if noise is None else augment(pixels, noise)


class CachedFeatures:
    """`features.npy` holds every image clean, then noised copies of the rows in `noised.npy`."""

    def __init__(self, folder: Path, cut: int) -> None:
        self.cut, self._features = cut, RowFile(folder / "features.npy")
        self._noised = np.load(folder / "noised.npy")

    def read(self, rows: list[int], noise: Rngs | None = None) -> Tensor:
        if noise is not None:
            rows = [self._any_copy(row, rng) for row, rng in zip(rows, noise, strict=True)]
        # Stored with channels last, as the backbone wants them.
        return torch.from_numpy(self._features.take(rows)).permute(0, 3, 1, 2)

    def _any_copy(self, row: int, rng: np.random.Generator) -> int:
        first, end = np.searchsorted(self._noised, [row, row + 1])
        copy = int(rng.integers(first, end + 1))
        return row if copy == end else len(self._features) - len(self._noised) + copy


def open_images(store: Path, features: Path) -> Images:
    cut = json.loads((features / "features.json").read_bytes())["cut"]
    return CachedFeatures(features, cut) if cut else Pixels(store)


def clean_inputs(
    studies: Sequence[Row], images: Images, clinical: ClinicalFeatures, use_clinical: bool
) -> dict[str, Tensor]:
    features = [clinical.of(study if use_clinical else {}) for study in studies]
    rows = [study["image_rows"] for study in studies]
    return image_inputs(rows, images) | {"clinical": torch.from_numpy(np.stack(features))}


def training_inputs(
    studies: Sequence[Row], rngs: Rngs, images: Images, clinical: ClinicalFeatures, noise: bool
) -> dict[str, Tensor]:
    """Further views and clinical features are dropped at random, since users may lack them."""
    rows, features = [], []
    for study, rng in zip(studies, rngs, strict=True):
        alone = study["views"][0] == "frontal" and rng.random() < _CHANCE_OF_ONE_VIEW
        rows.append(study["image_rows"][: 1 if alone else None])
        features.append(clinical.thinned(study, rng))
    inputs = image_inputs(rows, images, rngs if noise else None)
    return inputs | {"clinical": torch.from_numpy(np.stack(features))}


def image_inputs(
    rows: list[list[int]], images: Images, noise: Rngs | None = None
) -> dict[str, Tensor]:
    counts = torch.tensor([len(study) for study in rows])
    rngs = noise and [rng for rng, study in zip(noise, rows, strict=True) for _ in study]
    return {
        "images": images.read([row for study in rows for row in study], rngs),
        "present": torch.arange(int(counts.max())) < counts[:, None],
    }


def batches(studies: Sequence[Row], size: int) -> Iterator[Sequence[Row]]:
    return (studies[start : start + size] for start in range(0, len(studies), size))


def on_device(batch: dict[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    return {key: value.to(device) for key, value in batch.items()}
