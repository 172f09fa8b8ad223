"""A batch of studies as an encoder's input, from pixels or from cached features."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from radscribe.core.arrays import RowFile
from radscribe.core.params.profile import Profile
from radscribe.core.schemas import Row
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.training.noise import draw_input_noise

_CHANCE_OF_ONE_VIEW = 0.3
Rngs = Sequence[np.random.Generator]


class Images(Protocol):
    cut: int
    """The stride at which its features were cached, or 0 for pixels."""
    lateral: bool
    """Whether the network reads a lateral view beside the frontal one."""

    def read(self, rows: list[int]) -> Tensor:
        """These rows of the image store."""

    def read_noised(self, rows: list[int], rngs: Rngs) -> dict[str, Tensor]:
        """A batch's `images`, with input noise or with what the training loop needs to add it."""


class Pixels:
    cut = 0

    def __init__(self, store: Path, lateral: bool = True, size: int | None = None) -> None:
        self.store, self.lateral, self._size = RowFile(store), lateral, size

    def read(self, rows: list[int]) -> Tensor:
        return torch.from_numpy(self.store.take(rows))

    def read_noised(self, rows: list[int], rngs: Rngs) -> dict[str, Tensor]:
        pixels = self.read(rows)
        size = torch.tensor(self._size or pixels.shape[-1])
        return {"images": pixels, "input_noise": draw_input_noise(rngs), "noised_size": size}


class CachedFeatures:
    """`features.npy` holds every image clean, then noised copies of the rows in `noised.npy`."""

    def __init__(self, folder: Path, cut: int, lateral: bool) -> None:
        self.cut, self.lateral, self._features = cut, lateral, RowFile(folder / "features.npy")
        self._noised = np.load(folder / "noised.npy")

    def read(self, rows: list[int]) -> Tensor:
        # Stored with channels last, as the backbone wants them.
        return torch.from_numpy(self._features.take(rows)).permute(0, 3, 1, 2)

    def read_noised(self, rows: list[int], rngs: Rngs) -> dict[str, Tensor]:
        copies = [self._any_copy(row, rng) for row, rng in zip(rows, rngs, strict=True)]
        return {"images": self.read(copies)}

    def _any_copy(self, row: int, rng: np.random.Generator) -> int:
        first, end = np.searchsorted(self._noised, [row, row + 1])
        copy = int(rng.integers(first, end + 1))
        return row if copy == end else len(self._features) - len(self._noised) + copy


def open_pixels(store: Path, profile: Profile) -> Pixels:
    return Pixels(store, profile.encoder.lateral, profile.encoder_image_size)


def open_images(store: Path, features: Path, profile: Profile) -> Images:
    """The cached features if there are any, and otherwise the pixels."""
    if cut := json.loads((features / "features.json").read_bytes())["cut"]:
        return CachedFeatures(features, cut, profile.encoder.lateral)
    return open_pixels(store, profile)


def rows_read(study: Row, images: Images) -> list[int]:
    """The study's images that the network reads. Images of unknown view are read together."""
    frontal_only = not images.lateral and study["views"][0] == "frontal"
    rows: list[int] = study["image_rows"][: 1 if frontal_only else None]
    return rows


def clean_inputs(
    studies: Sequence[Row], images: Images, clinical: ClinicalFeatures, use_clinical: bool
) -> dict[str, Tensor]:
    features = [clinical.of(study if use_clinical else {}) for study in studies]
    rows = [rows_read(study, images) for study in studies]
    return image_inputs(rows, images) | {"clinical": torch.from_numpy(np.stack(features))}


def training_inputs(
    studies: Sequence[Row], rngs: Rngs, images: Images, clinical: ClinicalFeatures, noise: bool
) -> dict[str, Tensor]:
    """Further views and clinical features are dropped at random, since users may lack them."""
    rows, features = [], []
    for study, rng in zip(studies, rngs, strict=True):
        alone = study["views"][0] == "frontal" and rng.random() < _CHANCE_OF_ONE_VIEW
        rows.append(rows_read(study, images)[: 1 if alone else None])
        features.append(clinical.with_random_gaps(study, rng))
    inputs = image_inputs(rows, images, rngs if noise else None)
    return inputs | {"clinical": torch.from_numpy(np.stack(features))}


def image_inputs(
    rows: list[list[int]], images: Images, noise: Rngs | None = None
) -> dict[str, Tensor]:
    counts = torch.tensor([len(study) for study in rows])
    rngs = noise and [rng for rng, study in zip(noise, rows, strict=True) for _ in study]
    flat = [row for study in rows for row in study]
    return (images.read_noised(flat, rngs) if rngs else {"images": images.read(flat)}) | {
        "present": torch.arange(int(counts.max())) < counts[:, None],
        "cached_at": torch.tensor(images.cut),
    }


def batches(studies: Sequence[Row], size: int) -> Iterator[Sequence[Row]]:
    return (studies[start : start + size] for start in range(0, len(studies), size))
