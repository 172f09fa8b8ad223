"""Backbones from timm."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from radscribe.core.errors import InputError
from radscribe.models.backbones.interface import BackboneConfig, Extent, Stages
from radscribe.models.hub import refuse_missing, tensor_names


def describe(folder: Path) -> BackboneConfig | None:
    path = folder / "config.json"
    saved = json.loads(path.read_bytes()) if path.is_file() else {}
    if "architecture" not in saved:
        return None
    pixels = saved.get("pretrained_cfg", saved)
    arguments = saved.get("model_args", {})
    config = BackboneConfig(
        "timm", saved["architecture"], arguments, tuple(pixels["mean"]), tuple(pixels["std"])
    )
    refuse_missing(folder, _missing_tensors(config, folder))
    return config


def _missing_tensors(config: BackboneConfig, folder: Path) -> set[str]:
    """timm checks a checkpoint only when it builds the whole model, and we leave out the head."""
    import timm

    if not timm.is_model(config.architecture):
        raise InputError(f"{folder}: timm has no model {config.architecture!r}")
    arguments: dict[str, Any] = config.arguments | {"num_classes": 0, "in_chans": len(config.mean)}
    with torch.device("meta"):
        wanted = timm.create_model(f"local-dir:{folder}", **arguments).state_dict()
    missing = {name for name in wanted if "num_batches" not in name} - tensor_names(folder)
    if missing:
        with suppress(RuntimeError, KeyError):  # timm renames the tensors of some older layouts.
            timm.create_model(f"local-dir:{folder}", pretrained=True)
            return set()
    return missing


def size_arguments(architecture: str, image_size: int) -> dict[str, Any]:
    """A model with position embeddings or attention windows must be built for its input size."""
    import timm

    fixed = getattr(timm.get_pretrained_cfg(architecture), "fixed_input_size", False)
    return {"img_size": image_size} if fixed else {}


def build(config: BackboneConfig, extent: Extent, weights: Path | None) -> Stages:
    import timm
    from timm.models import FeatureListNet
    from timm.models._features import FeatureGetterNet

    arguments = config.arguments | size_arguments(config.architecture, extent.image_size)
    arguments["in_chans"] = len(config.mean)
    try:
        net: Any = timm.create_model(
            f"local-dir:{weights}" if weights else config.architecture,
            pretrained=weights is not None,
            features_only=not extent.blocks,
            **arguments,
        )
        if extent.blocks:
            if not hasattr(net, "cls_token"):
                raise TypeError("blocks is only for plain vision transformers")
            if extent.blocks > len(net.blocks):
                raise TypeError(f"it has only {len(net.blocks)} blocks")
            net = FeatureGetterNet(net, (extent.blocks - 1,), norm=True)
    except (AssertionError, RuntimeError, TypeError) as error:
        raise InputError(f"{config.architecture} cannot be built with {extent}: {error}") from None
    strides, channels = net.feature_info.reduction(), net.feature_info.channels()
    used = sum(stride <= extent.stride for stride in strides)
    if not used:
        raise InputError(f"stride: {config.architecture} starts at stride {strides[0]}")
    channels_last = getattr(net, "output_fmt", None) == "NHWC"
    if isinstance(net, FeatureListNet) and not channels_last:
        return Stages(_stages_of(net)[:used], strides[:used], channels[used - 1])
    return Stages(
        [_OneStage(net, used - 1, channels_last)], [strides[used - 1]], channels[used - 1]
    )


def _stages_of(net: Any) -> list[nn.Module]:
    stages: list[nn.Module] = []
    layers: list[nn.Module] = []
    for name, layer in net.items():
        layers.append(layer)
        if name in net.return_layers:
            stages.append(nn.Sequential(*layers))
            layers = []
    return stages


class _OneStage(nn.Module):
    """A backbone that is no plain sequence of layers, such as a vision transformer."""

    def __init__(self, net: nn.Module, output: int, channels_last: bool) -> None:
        super().__init__()
        self.net, self.output, self.channels_last = net, output, channels_last

    def forward(self, images: Tensor) -> Tensor:
        features: Tensor = self.net(images)[self.output]
        return features.permute(0, 3, 1, 2) if self.channels_last else features
