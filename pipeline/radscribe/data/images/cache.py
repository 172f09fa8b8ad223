"""Decoded images kept between runs, so that a data set that grows decodes only its new files."""

import hashlib
import json
import os
import zlib
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np

from radscribe.core.code_hash import code_hash
from radscribe.core.files import writing
from radscribe.core.manifest import checksum
from radscribe.data.images import pixels
from radscribe.data.images.pixels import Radiograph

_DECODERS = ("imagecodecs", "numpy", "pillow", "pydicom")


def file_version(path: Path, hash_contents: bool) -> str:
    """A text that changes whenever the file does."""
    if hash_contents and path.is_file():  # Opening a pipe would wait for ever.
        return checksum(path)
    # A copy can keep a file's modification time, but not its status change time.
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"


class ImageCache:
    """One entry for each file and size. It is overwritten when the file or the decoder changes."""

    def __init__(self, folder: Path, size: int, *, hash_contents: bool) -> None:
        self._folder = folder / "images" / str(size)
        self._size, self._hash_contents = size, hash_contents
        self._decoder = " ".join([code_hash([__name__]), *map(version, _DECODERS)])
        self._loaded: set[tuple[str, ...]] = set()
        with writing(folder):
            self._folder.mkdir(parents=True, exist_ok=True)
            (folder / "images" / ".gitignore").write_text("*\n")  # These are patients' images.

    def load(self, path: Path) -> Radiograph:
        """What `pixels.decode` returns for this file."""
        try:
            stamp = f"{self._decoder} {file_version(path, self._hash_contents)}"
        except OSError:  # Decoding names the reason why the file cannot be read.
            return pixels.decode(path, self._size)
        name = hashlib.sha256(os.fsencode(path.absolute())).hexdigest()
        entry = self._folder / name[:2] / name[2:32]
        self._loaded.add(entry.parts[-3:])
        with suppress(FileNotFoundError, zlib.error):
            description, _, data = zlib.decompress(entry.read_bytes()).partition(b"\n")
            tags = json.loads(description)
            if tags.pop("stamp") == stamp:
                values = np.frombuffer(data, np.uint8).reshape(self._size, self._size)
                return Radiograph(**tags | {"pixels": values})
        image = pixels.decode(path, self._size)
        description = json.dumps(asdict(image) | {"stamp": stamp, "pixels": None}).encode()
        with writing(entry):
            entry.parent.mkdir(exist_ok=True)
            # Level 0 only adds a checksum, by which a half-written entry is known and ignored.
            entry.write_bytes(zlib.compress(description + b"\n" + image.pixels.tobytes(), level=0))
        return image

    def prune(self) -> None:
        """Delete each image that was not loaded, so that a removed patient's does not stay."""
        with writing(self._folder):
            for entry in self._folder.parent.glob("*/*/*"):
                if entry.parts[-3:] not in self._loaded:
                    entry.unlink(missing_ok=True)
