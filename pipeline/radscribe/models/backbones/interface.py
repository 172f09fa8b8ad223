"""What a library of backbones provides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

from torch import nn


@dataclass(frozen=True)
class BackboneConfig:
    """All that is needed to build a backbone again without its original folder."""

    library: str
    architecture: str
    arguments: dict[str, Any]
    """The library's own settings, such as timm's `model_args`."""
    mean: tuple[float, ...]
    std: tuple[float, ...]
    """The pixel statistics that it was pretrained with, one for each input channel."""


@dataclass(frozen=True)
class Extent:
    """How much of a backbone is used, and on what input."""

    image_size: int
    stride: int
    """It ends at the last stage whose grid is at most this much coarser than the image."""
    blocks: int | None = None
    """A vision transformer ends after this many blocks; None is all."""


@dataclass(frozen=True)
class Stages:
    """A backbone as modules that run in turn, each giving [images, channels, rows, columns]."""

    modules: list[nn.Module]
    strides: list[int]
    channels: int
    """Of the last stage."""


class BackboneLibrary(Protocol):
    def describe(self, folder: Path) -> BackboneConfig | None:
        """The backbone that `folder` holds, or None if it is not in this library's format."""

    def build(self, config: BackboneConfig, extent: Extent, weights: Path | None) -> Stages:
        """With the weights in that folder, or with random ones."""
