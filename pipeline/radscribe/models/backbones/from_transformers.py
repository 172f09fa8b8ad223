"""Backbones from transformers, such as DINOv2 and RAD-DINO."""

import inspect
import json
import math
import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from radscribe.core.errors import InputError
from radscribe.models.backbones.interface import BackboneConfig, Extent, Stages
from radscribe.models.hub import refuse_missing


def describe(folder: Path) -> BackboneConfig | None:
    path, preprocessor = folder / "config.json", folder / "preprocessor_config.json"
    saved = json.loads(path.read_bytes()) if path.is_file() else {}
    if "model_type" not in saved:
        return None
    if not preprocessor.is_file():
        raise InputError(f"{folder} has no {preprocessor.name}, which gives its pixel statistics")
    pixels = json.loads(preprocessor.read_bytes())
    tower = saved.get("vision_config", saved)
    settings = {key: value for key, value in tower.items() if key not in _NOT_SETTINGS}
    mean, std = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
    if pixels.get("do_normalize", True):
        mean, std = tuple(pixels["image_mean"]), tuple(pixels["image_std"])
    return BackboneConfig("transformers", tower["model_type"], settings, mean, std)


_NOT_SETTINGS = {"model_type", "_name_or_path", "id2label", "label2id", "dtype", "torch_dtype"}
_UNUSED_TENSOR = re.compile("pooler|mask_token")


def load_pretrained(folder: Path, **options: Any) -> Any:
    from transformers import AutoModel, logging

    logging.disable_progress_bar()
    net, found = AutoModel.from_pretrained(
        folder,
        use_safetensors=True,
        use_kernels=False,  # On a GPU, transformers would fetch compiled kernels from the Hub.
        output_loading_info=True,
        ignore_mismatched_sizes=True,
        **options,
    )
    missing = [*found["missing_keys"], *(name for name, *_ in found["mismatched_keys"])]
    refuse_missing(folder, [name for name in missing if not _UNUSED_TENSOR.search(name)])
    return net.float()


def build(config: BackboneConfig, extent: Extent, weights: Path | None) -> Stages:
    from transformers import AutoConfig, AutoModel

    settings = AutoConfig.for_model(config.architecture, **config.arguments)
    if extent.blocks:
        if hasattr(settings, "depths"):
            raise InputError(f"blocks: {config.architecture} is no plain vision transformer")
        if extent.blocks > settings.num_hidden_layers:
            raise InputError(
                f"blocks: {config.architecture} has only {settings.num_hidden_layers} blocks"
            )
        settings.num_hidden_layers = extent.blocks
    net = load_pretrained(weights, config=settings) if weights else AutoModel.from_config(settings)
    _fix_position_embeddings(net)
    stage = _Grid(net.float())
    with torch.no_grad():
        blank = torch.zeros(1, len(config.mean), extent.image_size, extent.image_size)
        _, channels, grid, _ = stage.eval()(blank).shape
    if (stride := extent.image_size // grid) > extent.stride:
        raise InputError(f"stride: {config.architecture} is used whole, and has stride {stride}")
    return Stages([stage], [stride], channels)


def _fix_position_embeddings(net: nn.Module) -> None:
    """They become buffers, which never train. Bicubic interpolation scales them to the image, and
    its backward pass has no deterministic kernel on a GPU."""
    for path, weight in list(net.named_parameters()):
        if "position_embedding" in path:
            owner, _, name = path.rpartition(".")
            module = net.get_submodule(owner)
            delattr(module, name)
            module.register_buffer(name, weight.detach())


class _Grid(nn.Module):
    """The last hidden state as a grid, without any class or register tokens."""

    def __init__(self, net: Any) -> None:
        super().__init__()
        self.net = net
        resizable = "interpolate_pos_encoding" in inspect.signature(net.forward).parameters
        self._options = {"interpolate_pos_encoding": True} if resizable else {}

    def forward(self, images: Tensor) -> Tensor:
        states: Tensor = self.net(pixel_values=images, **self._options).last_hidden_state
        if states.dim() == 4:
            return states
        grid = math.isqrt(states.shape[1])
        if not hasattr(self.net.config, "depths"):  # Only Swin and its like merge patches.
            grid = images.shape[-1] // self.net.config.patch_size
        return states[:, -(grid**2) :].mT.unflatten(2, (grid, grid))
