"""The image tower of an open_clip model, such as BiomedCLIP, as a backbone."""

import json
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.errors import InputError
from radscribe.models.backbones.interface import BackboneConfig, Extent, Stages
from radscribe.models.hub import OPEN_CLIP_WEIGHTS, refuse_missing

CONFIG = "open_clip_config.json"
_UNUSED_TEXT_TOWER = {"vocab_size": 1, "width": 8, "heads": 1, "layers": 1}


def describe(folder: Path) -> BackboneConfig | None:
    if not (folder / CONFIG).is_file():
        return None
    import open_clip

    saved = json.loads((folder / CONFIG).read_bytes())
    model, pixels = saved["model_cfg"], saved.get("preprocess_cfg", {})
    tower = model["vision_cfg"] | {"timm_model_pretrained": False}
    return BackboneConfig(
        "open_clip",
        tower.get("timm_model_name") or "clip",
        {
            "embed_dim": model["embed_dim"],
            "vision_cfg": tower,
            "quick_gelu": model.get("quick_gelu", False),
        },
        tuple(pixels.get("mean", open_clip.OPENAI_DATASET_MEAN)),
        tuple(pixels.get("std", open_clip.OPENAI_DATASET_STD)),
    )


def build(config: BackboneConfig, extent: Extent, weights: Path | None) -> Stages:
    import open_clip

    tower = open_clip.CustomTextCLIP(**config.arguments, text_cfg=_UNUSED_TEXT_TOWER).visual
    if weights:
        _load(tower, weights)
    # open_clip's ResNet has no blocks to count.
    layers = getattr(tower, "trunk", getattr(tower, "transformer", None))
    depth = len(getattr(layers, "blocks", getattr(layers, "resblocks", ())))
    if (extent.blocks or 0) > depth:
        raise InputError(f"blocks: {config.architecture} has only {depth} blocks")
    stage = _Grid(tower, extent.blocks - 1 if extent.blocks else -1)
    with torch.no_grad():
        _, channels, grid, _ = stage.eval()(torch.zeros(1, 3, 8, 8)).shape
    if (stride := max(extent.image_size // grid, 1)) > extent.stride:
        raise InputError(f"stride: {config.architecture} is used whole, and has stride {stride}")
    return Stages([stage], [stride], channels)


def _load(tower: nn.Module, folder: Path) -> None:
    from open_clip.factory import load_state_dict

    file = next((folder / name for name in OPEN_CLIP_WEIGHTS if (folder / name).is_file()), None)
    saved = load_state_dict(str(file), weights_only=True) if file else {}
    wanted = tower.state_dict()
    found = {name: saved.get(f"visual.{name}", torch.empty(0)) for name in wanted}
    refuse_missing(folder, [name for name in wanted if found[name].shape != wanted[name].shape])
    tower.load_state_dict(found)


class _Grid(nn.Module):
    """Images are scaled to the tower's own size, as open_clip's preprocessing does."""

    def __init__(self, tower: Any, block: int) -> None:
        super().__init__()
        self.tower, self.block = tower, block

    def forward(self, images: Tensor) -> Tensor:
        images = F.interpolate(images, self.tower.image_size, mode="bicubic", antialias=True)
        outputs = self.tower.forward_intermediates(
            images, [self.block], True, normalize_intermediates=True, intermediates_only=True
        )
        features: Tensor = outputs["image_intermediates"][0]
        return features
