"""A backbone of any library, as a sequence of stages with its own preprocessing."""

from pathlib import Path
from typing import Self

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.errors import InputError
from radscribe.models.backbones import from_open_clip, from_timm, from_transformers
from radscribe.models.backbones.interface import BackboneConfig, BackboneLibrary, Extent
from radscribe.models.hub import fetch

LIBRARIES: dict[str, BackboneLibrary] = {
    "open_clip": from_open_clip,
    "timm": from_timm,
    "transformers": from_transformers,
}
"""A folder belongs to the first of these that recognises it."""


def locate(name: str, pretrained: bool, param: str) -> tuple[BackboneConfig, Path | None]:
    """The backbone that `name` stands for, and the folder of its weights if they are wanted."""
    if not (":" in name or "/" in name or Path(name).is_dir()):
        known = timm.is_model(name) and timm.get_pretrained_cfg(name)
        if not known or (pretrained and not known.hf_hub_id):
            raise InputError(f"{param}: timm has no {'pretrained ' * pretrained}model {name!r}")
        if not pretrained:
            return BackboneConfig("timm", name.partition(".")[0], {}, known.mean, known.std), None
        name = str(known.hf_hub_id)
    folder = fetch(name, param)
    for library in LIBRARIES.values():
        if config := library.describe(folder):
            return config, folder if pretrained else None
    raise InputError(f"{param}: {name} is in none of the formats of {', '.join(LIBRARIES)}")


class Backbone(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, config: BackboneConfig, extent: Extent, weights: Path | None = None) -> None:
        super().__init__()
        built = LIBRARIES[config.library].build(config, extent, weights)
        self.stages = nn.ModuleList(built.modules)
        self.strides, self.channels = built.strides, built.channels
        self.image_size = extent.image_size
        for name, values in (("mean", config.mean), ("std", config.std)):
            self.register_buffer(name, torch.tensor(values)[:, None, None], persistent=False)
        self.to(memory_format=torch.channels_last)

    def stages_until(self, stride: int) -> int:
        return sum(one <= stride for one in self.strides)

    def freeze(self, stride: int) -> None:
        """Let only the stages past `stride` train."""
        for index, stage in enumerate(self.stages):
            stage.requires_grad_(index >= self.stages_until(stride))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        freeze_batch_statistics(self)
        return self

    def forward(self, images: Tensor, start: int = 0, stop: int | None = None) -> Tensor:
        """[images, channels, rows, columns] at stride `stop`, or at the last one.

        `images` are uint8 pixels [images, size, size], or features cached at stride `start`.
        """
        if images.dtype == torch.uint8:
            images = (resize(images, self.image_size)[:, None] / 255 - self.mean) / self.std
        features = images.float().contiguous(memory_format=torch.channels_last)
        last = None if stop is None else self.stages_until(stop)
        for stage in list(self.stages)[self.stages_until(start) : last]:
            features = stage(features)
        return features


def resize(pixels: Tensor, size: int) -> Tensor:
    """uint8 [images, size, size]."""
    if pixels.shape[-1] == size:
        return pixels
    scaled = F.interpolate(pixels[:, None].float(), size, mode="bilinear", antialias=True)
    return scaled[:, 0].round().to(torch.uint8)


def freeze_batch_statistics(model: nn.Module) -> None:
    """An image's features then depend neither on its batch nor on the number of processes."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()
