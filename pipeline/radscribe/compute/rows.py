"""Large `.npy` arrays, read and written a few rows at a time."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


class RowFile:
    """Reads rows with plain reads: a memory map would count every page touched as memory used."""

    def __init__(self, path: Path) -> None:
        header = np.load(path, mmap_mode="r")
        self.path, self.shape, self.dtype = path, header.shape, header.dtype
        self._start = header.offset
        self._row_bytes = math.prod(self.shape[1:]) * self.dtype.itemsize

    def __len__(self) -> int:
        return int(self.shape[0])

    def take(self, rows: Iterable[int]) -> NDArray[Any]:
        wanted = list(rows)
        out = np.empty((len(wanted), *self.shape[1:]), self.dtype)
        with self.path.open("rb", buffering=0) as file:
            for into, row in zip(out, wanted, strict=True):
                file.seek(self._start + int(row) * self._row_bytes)
                if file.readinto(into.data) != self._row_bytes:
                    raise IndexError(f"{self.path} has no row {row}")
        return out


def join(parts: list[Path], path: Path) -> None:
    """Concatenate `.npy` files along their rows, deleting each so that none is on disk twice."""
    files = [RowFile(part) for part in parts]
    shape = (sum(map(len, files)), *files[0].shape[1:]) if files else (0, 1)
    descr = np.lib.format.dtype_to_descr(files[0].dtype if files else np.dtype(np.float32))
    partial = path.with_name(path.name + ".partial")
    with partial.open("wb") as out:
        header = {"descr": descr, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(out, header)
        for part in parts:
            np.load(part).tofile(out)
            part.unlink()
    partial.replace(path)
