"""Noisy Student's two kinds of noise: input noise (RandAugment) and model noise (dropout and
stochastic depth)."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from timm.layers import DropPath
from torch import Tensor, nn
from torch.nn import functional as F


def _sharpness(image: Tensor, strength: float, rng: np.random.Generator) -> Tensor:
    blurred = F.avg_pool2d(image, 3, stride=1, padding=1, count_include_pad=False)
    return image + 0.8 * strength * (image - blurred)


def _grain(image: Tensor, strength: float, rng: np.random.Generator) -> Tensor:
    return image + 0.03 * strength * torch.from_numpy(rng.standard_normal(image.shape, np.float32))


# RandAugment's operations, less those that change what a report would say: nothing flips, inverts
# or covers the image. `strength` runs from -1 to 1.
_OPERATIONS: list[Callable[[Tensor, float, np.random.Generator], Tensor]] = [
    lambda image, strength, _: image.clamp_min(0) ** math.exp(0.4 * strength),
    lambda image, strength, _: (image - 0.5) * (1 + 0.3 * strength) + 0.5,
    lambda image, strength, _: image + 0.1 * strength,
    _sharpness,
    _grain,
]


def augment(pixels: Tensor, rngs: Sequence[np.random.Generator]) -> Tensor:
    """Move each of [images, size, size] uint8 a little, then apply two random operations."""
    moves = torch.tensor([_move(rng) for rng in rngs], dtype=torch.float32)
    images = pixels[:, None] / 255
    grid = F.affine_grid(moves, list(images.shape), align_corners=False)
    moved = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    for image, rng in zip(moved, rngs, strict=True):
        for index in rng.choice(len(_OPERATIONS), 2, replace=False):
            image.copy_(_OPERATIONS[index](image, rng.uniform(-1, 1), rng))
    return (moved[:, 0].clamp(0, 1) * 255).round().to(torch.uint8)


def _move(rng: np.random.Generator) -> list[list[float]]:
    angle, zoom = rng.uniform(-0.12, 0.12), rng.uniform(0.88, 1.08)
    across, down = rng.uniform(-0.1, 0.1, 2)
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    return [[cos, -sin, across], [sin, cos, down]]


def set_model_noise(model: nn.Module, dropout: float, stochastic_depth: float) -> None:
    """Set every dropout, and the chance that a residual branch which trains is skipped."""
    for module in list(model.modules()):
        if isinstance(module, nn.Dropout):
            module.p = dropout
        for name in ("drop_path", "drop_path1", "drop_path2"):  # Transformer blocks have two.
            if hasattr(module, name):
                trains = any(weight.requires_grad for weight in module.parameters())
                setattr(module, name, DropPath(stochastic_depth if trains else 0.0))
