"""Noisy Student's two kinds of noise: input noise (RandAugment) and model noise (dropout and
stochastic depth)."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

_GRAIN_OFFSETS = 2**16
_OPERATIONS_APPLIED = 2


def _sharpness(images: Tensor, strength: Tensor, grain: Tensor) -> Tensor:
    blurred = F.avg_pool2d(images, 3, stride=1, padding=1, count_include_pad=False)
    return images + 0.8 * strength * (images - blurred)


# RandAugment's operations, less those that change what a report would say: nothing flips, inverts
# or covers the image. Each image's `strength` runs from -1 to 1, and 0 leaves it as it is.
_OPERATIONS: list[Callable[[Tensor, Tensor, Tensor], Tensor]] = [
    lambda images, strength, _: images.clamp_min(0) ** (0.4 * strength).exp(),
    lambda images, strength, _: (images - 0.5) * (1 + 0.3 * strength) + 0.5,
    lambda images, strength, _: images + 0.1 * strength,
    _sharpness,
    lambda images, strength, grain: images + 0.03 * strength * grain,
]


def draw_input_noise(rngs: Sequence[np.random.Generator]) -> Tensor:
    """A row for each image: its affine move, where its grain starts, and each operation's
    strength."""
    rows = []
    for rng in rngs:
        strengths = np.zeros(len(_OPERATIONS))
        chosen = rng.choice(len(_OPERATIONS), _OPERATIONS_APPLIED, replace=False)
        strengths[chosen] = rng.uniform(-1, 1, _OPERATIONS_APPLIED)
        rows.append([*np.ravel(_move(rng)), rng.integers(_GRAIN_OFFSETS), *strengths])
    return torch.tensor(rows, dtype=torch.float32)


def augment(pixels: Tensor, noise: Tensor) -> Tensor:
    """Apply the rows of `draw_input_noise` to uint8 [images, size, size], all at once and on their
    device."""
    moves, offsets, strengths = noise.split([6, 1, len(_OPERATIONS)], 1)
    images = pixels[:, None] / 255
    grid = F.affine_grid(moves.unflatten(1, (2, 3)), list(images.shape), align_corners=False)
    images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    grain = _grains(pixels[0].numel(), pixels.device)[offsets[:, 0].long()].view_as(images)
    for operation, strength in zip(_OPERATIONS, strengths.T, strict=True):
        images = operation(images, strength[:, None, None, None], grain)
    return (images[:, 0].clamp(0, 1) * 255).round().to(torch.uint8)


@lru_cache(4)
def _grains(pixels: int, device: torch.device) -> Tensor:
    """[offsets, pixels]: windows on one run of Gaussian noise, which is the same on any device."""
    run = np.random.default_rng(0).standard_normal(pixels + _GRAIN_OFFSETS, np.float32)
    return torch.from_numpy(run).to(device).unfold(0, pixels, 1)


def _move(rng: np.random.Generator) -> list[list[float]]:
    angle, zoom = rng.uniform(-0.12, 0.12), rng.uniform(0.88, 1.08)
    across, down = rng.uniform(-0.1, 0.1, 2)
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    return [[cos, -sin, across], [sin, cos, down]]


def set_model_noise(model: nn.Module, dropout: float, stochastic_depth: float) -> None:
    """Set every dropout, and the chance that a residual branch which trains is skipped."""
    from timm.layers import DropPath

    for module in list(model.modules()):
        if isinstance(module, nn.Dropout):
            module.p = dropout
        for name in ("drop_path", "drop_path1", "drop_path2"):  # Transformer blocks have two.
            if hasattr(module, name):
                trains = any(weight.requires_grad for weight in module.parameters())
                setattr(module, name, DropPath(stochastic_depth if trains else 0.0))
