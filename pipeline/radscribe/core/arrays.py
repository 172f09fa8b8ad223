"""Large `.npy` arrays, such as the image store, read and written a few rows at a time.

Both directions use plain file calls. Pages touched through a memory map would count as resident
memory, which would then grow with the data set. Windows also cannot replace a mapped file.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from radscribe.core.files import atomic_write, writing

Item = TypeVar("Item")


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


class RowFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            np.lib.format.read_magic(file)
            self.shape, _, self.dtype = np.lib.format.read_array_header_1_0(file)
            self._start = file.tell()
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize

    def __len__(self) -> int:
        return int(self.shape[0])

    def row(self, row: int) -> NDArray[Any]:
        return self.take([row])[0]

    def take(self, rows: Iterable[int]) -> NDArray[Any]:
        wanted = list(rows)
        out = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        with self.path.open("rb", buffering=0) as file:
            for into, row in zip(out, wanted, strict=True):
                file.seek(self._start + int(row) * self._row_bytes)
                if file.readinto(into.data) != self._row_bytes:
                    raise IndexError(f"{self.path} has no row {row}")
        return out


@contextmanager
def row_writer(
    path: Path, row_shape: tuple[int, ...], dtype: DTypeLike
) -> Iterator[Callable[[NDArray[Any]], int]]:
    """Yield a function that appends a row and returns its index. The file appears once whole."""
    descr, count = np.lib.format.dtype_to_descr(np.dtype(dtype)), 0
    with atomic_write(path) as partial, partial.open("wb") as file:

        def write_header() -> None:  # numpy pads it, so a longer count fits in the same place.
            header = {"descr": descr, "fortran_order": False, "shape": (count, *row_shape)}
            np.lib.format.write_array_header_1_0(file, header)

        def append(row: NDArray[Any]) -> int:
            nonlocal count
            with writing(path):  # The caller may have other files open.
                file.write(row.astype(dtype, copy=False).tobytes())
            count += 1
            return count - 1

        write_header()
        yield append
        file.seek(0)
        write_header()
