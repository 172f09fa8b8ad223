"""Reading tar archives without trusting what they say about names, links or sizes."""

import tarfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PureWindowsPath

from radscribe.core import artifacts
from radscribe.core.errors import InputError, as_input_error
from radscribe.core.files import atomic_directory
from radscribe.core.manifest import checksum
from radscribe.core.progress import track
from radscribe.core.tables import unpacked_limit
from radscribe.data.images.files import SUFFIXES

MAX_MEMBER_BYTES = 200_000_000


def members(archive: Path, suffixes: Collection[str]) -> Iterator[tuple[str, bytes]]:
    """The bare name and the content of each regular file that has one of `suffixes`."""
    unpacked, damaged = 0, f"{archive} is cut short or is not an archive, so fetch it again"
    errors = as_input_error(damaged, tarfile.TarError, EOFError, zlib.error, OSError)
    with errors, tarfile.open(archive) as tar:
        for member in tar:
            if (unpacked := unpacked + member.size) > (limit := unpacked_limit(archive)):
                raise InputError(f"{archive} unpacks to more than its limit of {limit:,} bytes")
            name = PureWindowsPath(member.name)  # It splits at either kind of slash.
            if member.isreg() and name.suffix.lower() in suffixes and not name.name.startswith("."):
                if member.size > MAX_MEMBER_BYTES:
                    raise InputError(f"{archive}: {name.name} is over {MAX_MEMBER_BYTES:,} bytes")
                if file := tar.extractfile(member):
                    yield name.name, file.read()


def unpack_images(archive: Path) -> Path:
    """Unpack the archive's images into one flat folder, once, and return that folder.

    It lies in the workspace, because the archive's own folder may be read-only.
    """
    folder = artifacts.DOWNLOADS / "unpacked" / checksum(archive)[:12]
    if not folder.is_dir():
        with atomic_directory(folder) as partial:
            for name, data in track(members(archive, SUFFIXES), f"Unpacking {archive.name}"):
                (partial / name).write_bytes(data)
    return folder
