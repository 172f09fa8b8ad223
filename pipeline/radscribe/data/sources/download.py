"""Fetches Open-i from its publisher, whose server drops connections and answers with web pages."""

import hashlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

from radscribe.core.errors import InputError
from radscribe.core.params.data import SourceParams
from radscribe.core.progress import say, track
from radscribe.data.sources.openi import IMAGES_ARCHIVE, REPORTS_ARCHIVE


@dataclass(frozen=True)
class Archive:
    name: str
    size: int
    sha256: str


ARCHIVES = (
    Archive(
        REPORTS_ARCHIVE,
        1_112_632,
        "8fb6de7eec73d8c3665067ad4bb003ccd57f971ae316d2642e1627ac7268667a",
    ),
    Archive(
        IMAGES_ARCHIVE,
        1_360_814_128,
        "baf3abfe19ba5d58efe69002aed1e71aa2e6d5efb3238db9adcac210ad44bdf2",
    ),
)
LICENCE = """\
Open-i's Indiana University chest X-rays (Demner-Fushman et al. 2016; 1.4 GB) are published by the
US National Library of Medicine under CC BY-NC-ND 4.0: give credit, make no commercial use, and
share no altered copy. https://creativecommons.org/licenses/by-nc-nd/4.0/"""

# How many attempts in a row may receive nothing new, and the seconds between attempts.
ATTEMPTS = 3
PAUSE = 2.0
_CHUNK = 1 << 20


def fetch_openi(folder: Path, params: SourceParams) -> None:
    """Download the missing archives. Each gets its final name only after its checksum passes."""
    absent = [archive for archive in ARCHIVES if not (folder / archive.name).is_file()]
    if not absent:
        return
    base = params.download_url.rstrip("/")
    own_copy_hint = (
        f"To use a copy of your own, put {' and '.join(archive.name for archive in absent)} from "
        f"{base}/ into {folder.absolute()}, or set data_root to a folder that holds them"
    )
    say(LICENCE)
    if not (params.accept_licence or _agrees()):
        raise InputError(
            f"Open-i was not downloaded: set source.accept_licence=true to accept its licence. "
            f"{own_copy_hint}"
        )
    folder.mkdir(parents=True, exist_ok=True)
    for archive in absent:
        try:
            _fetch(f"{base}/{archive.name}", archive, folder)
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(
                f"{base}/{archive.name} could not be downloaded: {error}. "
                f"Run again to go on from where it stopped. {own_copy_hint}"
            ) from None


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    say("Accept this licence and download? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _fetch(url: str, archive: Archive, folder: Path) -> None:
    partial = folder / f".{archive.name}.partial"
    partial.touch()
    best_size, failures = partial.stat().st_size, 0
    while (have := partial.stat().st_size) < archive.size:
        try:
            chunks = -((have - archive.size) // _CHUNK)
            for _ in track(_receive(url, partial, archive.size), archive.name, chunks):
                pass
        except (OSError, HTTPException):
            failures = 0 if partial.stat().st_size > best_size else failures + 1
            best_size = max(best_size, partial.stat().st_size)
            if failures >= ATTEMPTS:
                raise
            time.sleep(PAUSE)
    with partial.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    if digest != archive.sha256:
        partial.unlink()
        raise ValueError("its checksum is not the published one, so it was deleted")
    partial.replace(folder / archive.name)


def _receive(url: str, partial: Path, size: int) -> Iterator[None]:
    """One request for the rest of the file, yielding after each chunk."""
    have = partial.stat().st_size
    request = Request(url, headers={"Range": f"bytes={have}-"} if have else {})
    with urlopen(request, timeout=30) as response:
        chunk = response.read(_CHUNK)
        is_page = chunk.lstrip()[:9].lower().startswith((b"<!doctype", b"<html"))
        if is_page or response.headers.get_content_type() == "text/html":
            raise ConnectionError("the server answered with a web page")
        # A server that ignores the range sends the whole file again.
        with partial.open("ab" if response.status == 206 else "wb") as file:
            while chunk and file.tell() < size:
                file.write(chunk)
                yield
                chunk = response.read(_CHUNK)
            if file.tell() < size:
                raise ConnectionError("the connection closed early")
