"""Fetches public data sets once their licence is accepted, from servers that drop connections."""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from radscribe import __version__
from radscribe.core import artifacts
from radscribe.core.errors import InputError
from radscribe.core.files import writing
from radscribe.core.params.data import SourceParams
from radscribe.core.progress import say, track
from radscribe.data.sources.vocabulary import LAYOUTS

RETRIES = 3
MAX_WAIT_SECONDS = 600
_CHUNK = 1 << 16


def fetch_openi(params: SourceParams) -> Path:
    folder, names = artifacts.DOWNLOADS / "openi", LAYOUTS["openi"]["checksums"]
    _fetch("openi", names, params.download_url, folder, params.accept_licence)
    return folder


def fetch_chestmnist(size: int, folder: Path, params: SourceParams) -> Path:
    """The file with the fewest pixels that images of `size` need."""
    name = f"chestmnist_{128 if size <= 128 else 224}.npz"
    _fetch("chestmnist", [name], params.chestmnist_url, folder, params.accept_licence)
    return folder / name


def _fetch(dataset: str, names: Iterable[str], url: str, folder: Path, accept: bool) -> None:
    """Download the files that `folder` lacks. Each gets its name only after its checksum passes."""
    absent = [name for name in names if not (folder / name).is_file()]
    if not absent:
        return
    import pooch

    checksums, url = LAYOUTS[dataset]["checksums"], url.rstrip("/") + "/"
    hint = f"To use your own copy, put {' and '.join(absent)} from {url} into {folder.absolute()}"
    say(LAYOUTS[dataset]["licence"])
    if not (accept or _agrees()):
        raise InputError(
            f"nothing was downloaded: set source.accept_licence=true to accept the licence. {hint}"
        )
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    files = pooch.create(folder, url, registry=checksums, retry_if_failed=RETRIES)
    for name in absent:
        try:
            files.fetch(name, downloader=_resume)
        except (OSError, ValueError) as error:
            raise InputError(
                f"{url}{name} could not be downloaded: {str(error).partition('. ')[0]}. "
                f"Run again to go on from where it stopped. {hint}"
            ) from None


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    say("Accept this licence and download? [y/N]")
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _resume(url: str, output: str, _pooch: object) -> None:
    """A downloader for pooch, whose own starts again from the first byte after each break."""
    partial = Path(output).with_name(f".{url.rpartition('/')[2]}.partial")
    partial.touch()
    while True:
        have = partial.stat().st_size
        try:
            _receive(url, partial, have)
            break
        except OSError:
            if partial.stat().st_size <= have:  # A break after progress does not use up a retry.
                raise
    partial.replace(output)


def _wait(retry_after: str) -> None:
    """Wait for as long as a busy server asks, in seconds or until a date."""
    from urllib3 import Retry, exceptions

    with suppress(exceptions.InvalidHeader):
        seconds = Retry().parse_retry_after(retry_after)
        if seconds > MAX_WAIT_SECONDS:  # pooch does not retry after this error.
            raise TimeoutError(f"the server asks for a wait of {seconds / 60:.0f} minutes")
        say(f"The server is busy, and asks for a wait of {seconds:.0f} seconds")
        time.sleep(seconds)


def _receive(url: str, partial: Path, have: int) -> None:
    import requests

    headers = {"User-Agent": f"radscribe/{__version__}"}
    if have:
        headers["Range"] = f"bytes={have}-"
    with requests.get(url, headers=headers, stream=True, timeout=30) as response:
        if response.status_code == 416:  # There is nothing after the bytes that we have.
            return
        if not response.ok and "Retry-After" in response.headers:
            _wait(response.headers["Retry-After"])
        response.raise_for_status()
        if response.headers.get("Content-Type", "").startswith("text/html"):
            raise ValueError("the server answered with a web page")
        chunks = int(response.headers.get("Content-Length", 0)) // _CHUNK or None
        # A server that ignores the range sends the whole file again.
        with partial.open("ab" if response.status_code == 206 else "wb") as file:
            file.writelines(track(response.iter_content(_CHUNK), "Downloading", chunks))
