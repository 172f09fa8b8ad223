"""What makes a file unusable as a radiograph."""

from pathlib import Path

from radscribe.core.errors import InputError

MAX_PIXELS = 50_000_000
MIN_SIDE = 32
TOO_LARGE = f"too large: over {MAX_PIXELS // 1_000_000} million pixels"


class UnusableImage(InputError):
    """`reason` leaves out the file's name, so that rejects can be counted by it."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.reason = reason


class FeaturelessImage(UnusableImage):
    """The file was decoded, but is blank or has almost no greys."""


def check_exists(path: Path) -> None:
    try:
        if not path.is_file():
            raise UnusableImage(path, "missing: no such image file")
    except OSError as error:  # Its folder can be listed, but not entered.
        raise UnusableImage(path, f"unreadable: {error.strerror}") from None


def check_size(path: Path, width: int, height: int) -> None:
    """Called with the header's figures, before any memory is spent on pixels."""
    if width * height > MAX_PIXELS:
        raise UnusableImage(path, TOO_LARGE)
    if min(width, height) < MIN_SIDE:
        raise UnusableImage(path, f"too small: under {MIN_SIDE} pixels a side")
