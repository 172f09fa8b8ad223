"""Joins the processes' rows, for a loss that compares each example with the whole batch."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import functional as F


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
