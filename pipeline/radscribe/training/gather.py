"""For a loss that compares each example with the whole batch, and so cannot add up gradients."""

from collections.abc import Callable
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional as F
from torch.utils.checkpoint import checkpoint


class _SumAcrossProcesses(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        dist.all_reduce(total := values.contiguous().clone())
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _SumAcrossProcesses.forward(context, gradient)


def gather_rows(rows: Tensor) -> Tensor:
    """Every process's `rows` in turn. Their numbers may differ, and gradients flow back."""
    if not dist.is_initialized():
        return rows
    counts = torch.zeros(dist.get_world_size(), dtype=torch.long, device=rows.device)
    counts[dist.get_rank()] = len(rows)
    dist.all_reduce(counts)
    before, after = int(counts[: dist.get_rank()].sum()), int(counts[dist.get_rank() + 1 :].sum())
    padded = F.pad(rows, (0, 0) * (rows.dim() - 1) + (before, after))
    gathered: Tensor = _SumAcrossProcesses.apply(padded)
    return gathered


def encode_in_parts(encode: Callable[[Tensor], Tensor], rows: Tensor, size: int | None) -> Tensor:
    """`encode(rows)` with the same gradients, in the memory of `size` rows: each part's
    activations are dropped, and computed again in the backward pass."""
    if size is None or len(rows) <= size:
        return encode(rows)
    return torch.cat([checkpoint(encode, part, use_reentrant=False) for part in rows.split(size)])
