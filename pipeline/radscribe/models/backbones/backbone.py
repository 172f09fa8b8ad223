"""A backbone of any library, as a sequence of stages with its own preprocessing."""

from dataclasses import asdict
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from radscribe.core.errors import InputError
from radscribe.models.acceleration.graph import CHANNELS, StoredGraph, description, graph_name
from radscribe.models.backbones import from_open_clip, from_timm, from_transformers
from radscribe.models.backbones.interface import BackboneConfig, BackboneLibrary, Extent
from radscribe.models.hub import fetch, is_timm_name, timm_settings
from radscribe.training.batches import resize

LIBRARIES: dict[str, BackboneLibrary] = {
    "open_clip": from_open_clip,
    "timm": from_timm,
    "transformers": from_transformers,
}
"""A folder belongs to the first of these that recognises it."""
_CPU_BATCH, _BATCH = 16, 128


def locate(name: str, pretrained: bool, param: str) -> tuple[BackboneConfig, Path | None]:
    """The backbone that `name` stands for, and the folder of its weights if they are wanted."""
    if is_timm_name(name):
        settings = timm_settings(name, pretrained, param)
        if not pretrained:
            architecture = name.partition(".")[0]
            return BackboneConfig("timm", architecture, {}, settings.mean, settings.std), None
        name = settings.hf_hub_id
    folder = fetch(name, param)
    for library in LIBRARIES.values():
        if config := library.describe(folder):
            return config, folder if pretrained else None
    raise InputError(f"{param}: {name} is in none of the formats of {', '.join(LIBRARIES)}")


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    stages: nn.Module
    """A sequence of stages, or one graph that stands for them all."""

    def __init__(
        self,
        config: BackboneConfig,
        extent: Extent,
        weights: Path | None = None,
        graphs: Path | None = None,
    ) -> None:
        """If the folder `graphs` has its graph, it runs on that, and cannot be trained."""
        super().__init__()
        self.config, self.extent = config, extent
        self.graph_name = graph_name(asdict(config), asdict(extent))
        if graphs and (path := graphs / self.graph_name).exists():
            self.stages, self.strides = StoredGraph(path), [extent.stride]
            self.channels: int = description(path)[CHANNELS]
        else:
            built = LIBRARIES[config.library].build(config, extent, weights)
            self.stages = nn.Sequential(*built.modules)
            self.strides, self.channels = built.strides, built.channels
        self.image_size = extent.image_size
        for name, values in (("mean", config.mean), ("std", config.std)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)
        self.to(memory_format=torch.channels_last)

    def freeze(self, stride: int) -> None:
        """Let only the stages past `stride` train."""
        for stage, stage_stride in zip(self.stages.children(), self.strides, strict=False):
            stage.requires_grad_(stage_stride > stride)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        freeze_batch_statistics(self)
        return self

    def forward(self, images: Tensor) -> Tensor:
        """[images, channels, rows, columns], from uint8 pixels [images, size, size]."""
        images = self.normalise(images).contiguous(memory_format=torch.channels_last)
        features: Tensor = self.stages(images)
        return features

    def infer(self, images: Tensor) -> Tensor:
        """As `forward`, in parts. On a CPU a few images stay in its cache."""
        parts = images.split(_CPU_BATCH if images.is_cpu else _BATCH)
        return torch.cat([self(part) for part in parts])

    def normalise(self, pixels: Tensor) -> Tensor:
        """[images, channels, size, size] as it was pretrained on them, from uint8 pixels."""
        return (resize(pixels, self.image_size)[:, None] / 255 - self.mean).div_(self.std)


def freeze_batch_statistics(model: nn.Module) -> None:
    """An image's features then depend neither on its batch nor on the number of processes."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
