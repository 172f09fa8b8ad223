"""Reading tar archives without trusting what they say about names, links or sizes."""

import hashlib
import tarfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PureWindowsPath

from radscribe.core import artifacts
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_directory
from radscribe.core.progress import track
from radscribe.core.tables import unpacked_limit
from radscribe.data.images.files import SUFFIXES

MAX_MEMBER_BYTES = 200_000_000


def members(archive: Path, suffixes: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The bare name and the content of each regular file that has one of `suffixes`."""
    unpacked = 0
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                if (unpacked := unpacked + member.size) > (limit := unpacked_limit(archive)):
                    raise InputError(f"{archive} unpacks to more than its limit of {limit:,} bytes")
                name = PureWindowsPath(member.name)  # It splits at either kind of slash.
                wanted = name.suffix.lower() in suffixes and not name.name.startswith(".")
                if not (member.isreg() and wanted):
                    continue
                if member.size > MAX_MEMBER_BYTES:
                    raise InputError(f"{archive}: {name.name} is over {MAX_MEMBER_BYTES:,} bytes")
                if file := tar.extractfile(member):
                    yield name.name, file.read()
    except (tarfile.TarError, EOFError, zlib.error, OSError):
        raise InputError(f"{archive} is cut short or is not an archive: fetch it again") from None


def unpack_images(archive: Path) -> Path:
    """Unpack the archive's images into one flat folder, once, and return that folder.

    It lies in the workspace, because the archive's own folder may be read-only.
    """
    with archive.open("rb") as file:  # A gzip file ends with a checksum of all that it holds.
        start = file.read(1 << 20)
        end = file.seek(max(0, archive.stat().st_size - (1 << 20)))
        digest = hashlib.sha256(start + file.read() + str(end).encode()).hexdigest()
    folder = artifacts.DOWNLOADS / "unpacked" / digest[:12]
    if not folder.is_dir():
        with atomic_directory(folder) as partial:
            for name, data in track(members(archive, SUFFIXES), f"Unpacking {archive.name}"):
                (partial / name).write_bytes(data)
    return folder
