"""Which files are images. Nothing here decodes one."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from radscribe.core.errors import InputError

SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".jp2", ".dcm", ".dicom", ".ima"}
)
_NEVER_IMAGES = frozenset({".txt", ".xml", ".csv", ".json", ".gz", ".tgz", ".zip", ".xlsx"})
_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
# Old equipment writes no preamble, and starts with an early tag of group 2 or 8.
_BARE_DICOM = (b"\x02\0\0\0", b"\x02\0\x01\0", b"\x08\0\0\0", b"\x08\0\x05\0", b"\x08\0\x08\0")


def walk(folder: Path) -> Iterator[Path]:
    """Every visible file under `folder`, in a fixed order. Links are followed, each once."""
    visited = set()

    def stop(error: OSError) -> None:
        raise InputError(f"{error.filename} cannot be listed: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=stop, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX")))
        base = Path(parent)
        yield from (base / name for name in sorted(names) if not name.startswith((".", "~$")))


def is_dicom(path: Path) -> bool:
    return starts_as_dicom(_start(path))


def starts_as_dicom(content: bytes) -> bool:
    return content[128:132] == b"DICM" or content.startswith(_BARE_DICOM)


def is_image(path: Path) -> bool:
    """Judge by suffix, or else by content, since the files of a DICOM tree often have none."""
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        return True
    if suffix in _NEVER_IMAGES or path.name.upper() == "DICOMDIR":
        return False
    return is_dicom(path) or _start(path).startswith(_SIGNATURES)


def find_images(folder: Path) -> list[Path]:
    return [path for path in walk(folder) if is_image(path)]


def content_hash(path: Path) -> str:
    if not path.is_file():  # Opening a pipe would wait for ever.
        raise FileNotFoundError(path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stem(name: str) -> str:
    """A name without its image suffixes. A UID's dots stay, and `a.dcm.png` gives `a`."""
    while (dot := name.rfind(".")) > 0 and name[dot:].lower() in SUFFIXES:
        name = name[:dot]
    return name


def _start(path: Path) -> bytes:
    try:
        if not path.is_file():  # Opening a pipe would wait for ever.
            return b""
        with path.open("rb") as file:
            return file.read(132)
    except OSError:
        return b""
