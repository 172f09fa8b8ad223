"""The packed store of decoded images: one .npy file of uint8 [N, size, size].

Both directions use plain file calls. Pages touched through a memory map would count as resident
memory, which would then grow with the data set.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


@contextmanager
def writer(path: Path, size: int) -> Iterator[Callable[[Pixels], int]]:
    """Gives a function that appends an image and returns its row. The file appears once whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(path.name + ".partial")
    count = 0
    try:
        with partial.open("wb") as file:

            def write_header() -> None:  # numpy pads it, so a longer count fits in the same place
                header = {"descr": "|u1", "fortran_order": False, "shape": (count, size, size)}
                npy.write_array_header_1_0(file, header)

            def append(pixels: Pixels) -> int:
                nonlocal count
                file.write(pixels.tobytes())
                count += 1
                return count - 1

            write_header()
            yield append
            file.seek(0)
            write_header()
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def reader(path: Path) -> Iterator[Callable[[int], Pixels]]:
    """Gives a function from a row to its image."""
    with path.open("rb") as file:
        npy.read_magic(file)
        (_, height, width), _, _ = npy.read_array_header_1_0(file)
        start = file.tell()

        def read(row: int) -> Pixels:
            file.seek(start + row * height * width)
            return np.frombuffer(file.read(height * width), np.uint8).reshape(height, width)

        yield read
