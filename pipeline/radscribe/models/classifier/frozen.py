"""Backbones that never train, whose features are therefore computed once and shared."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.files import atomic_write
from radscribe.core.params.profile import ProbeParams
from radscribe.models.backbones.backbone import Backbone, locate
from radscribe.models.backbones.interface import BackboneConfig, Extent
from radscribe.models.encoder.inputs import first_images
from radscribe.training.checkpoint import snapshot

GRID = 4
"""Chests are aligned well enough that a coarse grid of features beats their mean."""


def backbone_digest(settings: object, weights: Mapping[str, Tensor]) -> str:
    """Two backbones with the same digest give the same features."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()[:32]


@dataclass(frozen=True)
class FrozenConfig:
    backbone: BackboneConfig
    extent: Extent
    digest: str


class FrozenBackbone(nn.Module):
    def __init__(
        self, config: FrozenConfig, weights: Path | None = None, graphs: Path | None = None
    ) -> None:
        super().__init__()
        self.config = config
        self.backbone = Backbone(config.backbone, config.extent, weights, graphs)
        self.backbone.requires_grad_(False)
        self.width = self.backbone.channels * GRID**2 // 2
        self.cache: Path | None = None
        """A folder that keeps each image's features under a hash of its pixels, so that another
        seed, a killed run or next week's run computes only those of new images."""

    @classmethod
    def pretrained(cls, params: ProbeParams, param: str) -> Self:
        backbone, weights = locate(params.backbone, True, f"{param}.backbone")
        extent = Extent(params.image_size, params.stride, params.blocks)
        frozen = cls(FrozenConfig(backbone, extent, ""), weights)
        digest = backbone_digest([asdict(backbone), asdict(extent)], snapshot(frozen))
        frozen.config = replace(frozen.config, digest=digest)
        return frozen

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """[studies, width]. They are left in `inputs`, for other members and for the scorer."""
        digest = self.config.digest
        if digest not in inputs:
            grid = inputs.get(f"{digest} grid")  # The pretrained heads leave theirs.
            inputs[digest] = (
                self._read_or_compute(first_images(inputs)) if grid is None else _pooled(grid)
            )
        return inputs[digest]

    def _read_or_compute(self, pixels: Tensor) -> Tensor:
        if self.cache is None:
            return self._compute(pixels)
        precision = "-bfloat16" * torch.is_autocast_enabled(pixels.device.type)
        folder = self.cache / f"{self.config.digest}{precision}"
        files = [folder / _file_name(image) for image in pixels.cpu().numpy()]
        if missing := [row for row, file in enumerate(files) if not file.exists()]:
            for row, features in zip(missing, self._compute(pixels[missing]).cpu(), strict=True):
                with atomic_write(files[row]) as partial, partial.open("wb") as file:
                    np.save(file, features.numpy())
        return torch.from_numpy(np.stack([np.load(file) for file in files])).to(pixels.device)

    def _compute(self, pixels: Tensor) -> Tensor:
        return _pooled(self.backbone.eval().infer(pixels))


def _pooled(grid: Tensor) -> Tensor:
    """A probe tells whether a finding is there and not where, so both sides share their weights."""
    cells = F.adaptive_avg_pool2d(grid.float(), GRID)
    return (cells + cells.flip(-1))[..., : GRID // 2].flatten(1)


def use_feature_cache(model: nn.Module, cache: Path) -> None:
    for module in model.modules():
        if isinstance(module, FrozenBackbone):
            module.cache = cache / "features"


def prune_feature_cache(cache: Path, images: Iterable[NDArray[np.uint8]]) -> None:
    """Delete the features of all other images, such as those of a patient who was removed."""
    kept = {_file_name(image).name for image in images}
    for file in (cache / "features").rglob("*.npy"):
        if file.name not in kept:
            file.unlink(missing_ok=True)


def _file_name(image: NDArray[np.uint8]) -> Path:
    digest = hashlib.sha256(image.tobytes()).hexdigest()
    return Path(digest[:2], f"{digest[2:32]}.npy")
