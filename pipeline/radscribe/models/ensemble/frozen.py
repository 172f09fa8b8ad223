"""A frozen backbone's features of whole images, and their cache."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.arrays import RowFile
from radscribe.core.files import atomic_write
from radscribe.core.params.profile import ProbeParams
from radscribe.core.progress import track
from radscribe.models.backbones.backbone import Backbone, locate
from radscribe.models.backbones.interface import BackboneConfig, Extent
from radscribe.training.checkpoint import snapshot
from radscribe.training.device import Runtime
from radscribe.training.timing import timed

GRID = 4
"""Chests are aligned well enough that a coarse grid of features beats their mean."""
_CACHE_VERSION = 1


@dataclass(frozen=True)
class FrozenConfig:
    backbone: BackboneConfig
    extent: Extent
    lateral: bool


class FrozenBackbone(nn.Module):
    def __init__(
        self, config: FrozenConfig, weights: Path | None = None, graphs: Path | None = None
    ) -> None:
        super().__init__()
        self.config = config
        self.backbone = Backbone(config.backbone, config.extent, weights, graphs)
        self.backbone.requires_grad_(False)
        self.width = self.backbone.channels * GRID**2 // 2

    @classmethod
    def pretrained(cls, params: ProbeParams, param: str) -> Self:
        backbone, weights = locate(params.backbone, True, f"{param}.backbone")
        extent = Extent(params.image_size, params.stride, params.blocks)
        return cls(FrozenConfig(backbone, extent, params.lateral), weights)

    def forward(self, pixels: Tensor) -> Tensor:
        """[images, width] from uint8 [images, size, size]."""
        cells = F.adaptive_avg_pool2d(self.backbone.eval()(pixels).float(), GRID)
        # A probe tells whether a finding is there and not on which side, so both sides share
        # their weights.
        return (cells + cells.flip(-1))[..., : GRID // 2].flatten(1)


class FeatureCache:
    """Keeps each image's features on disk under a hash of its pixels and of the backbone, so that
    another seed, a killed run or next week's run computes only those of new images."""

    def __init__(
        self, model: FrozenBackbone, store: RowFile, cache: Path, runtime: Runtime
    ) -> None:
        self._model, self._store, self._runtime = model, store, runtime
        settings = [_CACHE_VERSION, asdict(model.config.backbone), asdict(model.config.extent)]
        key = hashlib.sha256(json.dumps([*settings, runtime.bfloat16], sort_keys=True).encode())
        for weight in snapshot(model).values():
            key.update(weight.numpy().tobytes())
        self._folder = cache / "features" / key.hexdigest()[:32]

    @torch.no_grad()
    def fill(self, rows: list[int]) -> None:
        """Compute what is missing for these rows of the image store. Processes share the work."""
        runtime, model = self._runtime, self._model.to(self._runtime.device)
        mine = [r for r in rows[runtime.rank :: runtime.processes] if not self._file(r).exists()]
        size = 4 if runtime.device.type == "cpu" else 128  # Small batches stay in a CPU's cache.
        batches = [mine[start : start + size] for start in range(0, len(mine), size)]
        work = f"Running {model.config.backbone.architecture}"
        for batch in track(timed(batches, work, len), work, len(batches)) if mine else ():
            with runtime.autocast():
                features = model(torch.from_numpy(self._store.take(batch)).to(runtime.device))
            for row, one in zip(batch, features.clamp(-6e4, 6e4).half().cpu(), strict=True):
                with atomic_write(self._file(row)) as partial, partial.open("wb") as file:
                    np.save(file, one.numpy())
        runtime.wait_for_all()

    def take(self, rows: list[int]) -> Tensor:
        return torch.from_numpy(np.stack([np.load(self._file(row)) for row in rows]))

    def _file(self, row: int) -> Path:
        digest = hashlib.sha256(self._store.row(row).tobytes()).hexdigest()
        return self._folder / digest[:2] / f"{digest[2:32]}.npy"
