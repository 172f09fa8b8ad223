"""A timm backbone as a row of stages that can be cut anywhere."""

import json
from pathlib import Path
from typing import Any, Self

import timm
import torch
from timm.models import FeatureListNet
from torch import Tensor, nn

from radscribe.core.errors import InputError
from radscribe.models.hub import fetch_timm

# ImageNet's grey mean and spread.
_MEAN, _SPREAD = 0.449, 0.226


def locate(name: str, pretrained: bool, param: str) -> tuple[str, Path | None]:
    """The timm architecture that `name` stands for, and the folder of its weights."""
    if pretrained:
        folder = fetch_timm(name, param)
        return json.loads((folder / "config.json").read_bytes())["architecture"], folder
    if not timm.is_model(name):
        raise InputError(f"{param}: timm has no model named {name!r}")
    return name.partition(".")[0], None


class Backbone(nn.Module):
    def __init__(
        self, architecture: str, image_size: int, stride: int, weights: Path | None = None
    ) -> None:
        super().__init__()
        source = f"local-dir:{weights}" if weights else architecture
        fixed_size = getattr(timm.get_pretrained_cfg(architecture), "fixed_input_size", False)
        size: dict[str, Any] = {"img_size": image_size} if fixed_size else {}
        net: Any = timm.create_model(
            source,
            pretrained=weights is not None,
            features_only=True,
            in_chans=1,
            **size,
        )
        strides, channels = net.feature_info.reduction(), net.feature_info.channels()
        used = sum(one <= stride for one in strides)
        if not used:
            raise InputError(f"encoder.stride: {architecture} starts at stride {strides[0]}")
        self.channels: int = channels[used - 1]
        if isinstance(net, FeatureListNet):
            self.stages, self.strides = nn.ModuleList(_stages_of(net)[:used]), strides[:used]
        else:
            self.stages, self.strides = nn.ModuleList([_Whole(net, used - 1)]), [strides[used - 1]]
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

    def forward(self, images: Tensor, cut: int = 0, stop: int | None = None) -> Tensor:
        """[images, channels, rows, columns] at stride `stop`, or at the last one.

        `images` are uint8 pixels [images, size, size], or cached features taken at stride `cut`.
        """
        if images.dtype == torch.uint8:
            images, cut = (images[:, None] / 255 - _MEAN) / _SPREAD, 0
        features = images.float().contiguous(memory_format=torch.channels_last)
        last = None if stop is None else self.stages_until(stop)
        for stage in list(self.stages)[self.stages_until(cut) : last]:
            features = stage(features)
        return features


def freeze_batch_statistics(model: nn.Module) -> None:
    """An image's features then depend neither on its batch nor on the number of processes."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.eval()


def _stages_of(net: FeatureListNet) -> list[nn.Module]:
    stages: list[nn.Module] = []
    layers: list[nn.Module] = []
    for name, layer in net.items():
        layers.append(layer)
        if name in net.return_layers:
            stages.append(nn.Sequential(*layers))
            layers = []
    return stages


class _Whole(nn.Module):
    """A backbone that is no plain row of layers, such as a vision transformer, as one stage."""

    def __init__(self, net: nn.Module, output: int) -> None:
        super().__init__()
        self.net, self.output = net, output

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net(images)[self.output]
        return features
