"""Splits a batch among threads, one for each core.

A decoding step is hundreds of small operations. Cores that share each one spend much of their time
waiting for one another.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Result = TypeVar("Result")
_MIN_SHARE = 48


def map_across_cores(work: Callable[[slice], list[Result]], count: int) -> list[Result]:
    """`work(slice(count))` on a CPU, without gradients and in the caller's precision."""
    cores = torch.get_num_threads()
    workers = min(cores, count // _MIN_SHARE)
    dtype, autocast = torch.get_autocast_dtype("cpu"), torch.is_autocast_enabled("cpu")

    def share(number: int) -> list[Result]:
        torch.set_num_threads(cores // workers)
        with torch.no_grad(), torch.autocast("cpu", dtype, autocast):
            return work(slice(count * number // workers, count * (number + 1) // workers))

    if workers < 2:
        return work(slice(count))
    try:
        with ThreadPoolExecutor(workers) as pool:
            return [one for part in pool.map(share, range(workers)) for one in part]
    finally:
        torch.set_num_threads(cores)
