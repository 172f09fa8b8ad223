"""Linear layers in 8-bit integers, on oneDNN's kernels."""

import torch
from torch import Tensor, nn

WEIGHT_LEVELS = 64
"""Weights get 7 bits. With 8, the 16-bit sums of a processor without VNNI would saturate."""
_INPUT_LEVELS, _INPUT_ZERO = 127, 128
_ROUNDING = 2.0**23
"""Adding this to a float32 rounds it, and leaves the whole number in its lowest bits. That takes
half the time of `round` and a conversion to bytes."""
MIN_WIDTH = 384
"""A narrower layer spends as long on converting its input as it saves."""


class Int8Linear(nn.Module):
    """Dynamic quantisation, with a scale for each output channel and for each row of the input."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, self._bias = linear.weight.detach(), linear.bias.detach()
        self._scales = weight.abs().amax(1).clamp_min(1e-12) / WEIGHT_LEVELS
        integers = (weight / self._scales[:, None]).round().to(torch.int8)
        self._weight = torch.ops.onednn.qlinear_prepack(integers, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)
        self._rounding = torch.full((weight.shape[1],), _ROUNDING + _INPUT_ZERO)

    def forward(self, x: Tensor) -> Tensor:
        rows = x.flatten(0, -2).float()
        peaks = rows.abs().amax(1, keepdim=True).clamp_min_(1e-12)
        rounded = torch.addcmul(self._rounding, rows, _INPUT_LEVELS / peaks)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded.view(torch.int32).to(torch.uint8),
            1 / _INPUT_LEVELS,
            _INPUT_ZERO,
            self._weight,
            self._scales,
            self._zeros,
            bias=None,
            output_scale=1.0,
            output_zero_point=0,
            output_dtype=torch.float32,
            post_op_name="none",
            post_op_args=[],
            post_op_algorithm="",
        )
        return torch.addcmul(self._bias, products, peaks, out=products).unflatten(0, x.shape[:-1])


def quantise_linears(model: nn.Module) -> None:
    """Replace every linear layer. The model can then neither be trained nor saved."""
    for module in list(model.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                setattr(module, name, Int8Linear(child))
