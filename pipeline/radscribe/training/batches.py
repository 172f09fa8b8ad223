"""Moves a batch to the device, and prepares its pixels there."""

import torch
from torch import Tensor
from torch.nn import functional as F

from radscribe.training.noise import augment


def on_device(batch: dict[str, Tensor], device: torch.device) -> dict[str, Tensor]:
    """A batch's `input_noise` is applied to its `images`. Scalars stay on the CPU, where reading
    them does not wait for a GPU."""
    moved = {
        key: value.to(device, non_blocking=True) if value.dim() else value
        for key, value in batch.items()
    }
    if (noise := moved.pop("input_noise", None)) is not None:
        moved["images"] = augment(resize(moved["images"], int(moved.pop("noised_size"))), noise)
    return moved


def resize(pixels: Tensor, size: int) -> Tensor:
    """uint8 [images, size, size]."""
    if pixels.shape[-1] == size:
        return pixels
    scaled = F.interpolate(pixels[:, None].float(), size, mode="bilinear", antialias=True)
    return scaled[:, 0].round().to(torch.uint8)
