"""The errors that a user can fix, which are shown without a traceback."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A file, row or param cannot be used; the message names it and says why."""


class OutputError(InputError):
    """A file or folder cannot be written. Whatever was there before is unchanged."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"cannot write {path}: {reason}")
        self.path, self.reason = path, reason


@contextmanager
def as_input_error(message: str, *kinds: type[Exception]) -> Iterator[None]:
    """Report a library's error in reading a user's file as `message` and the library's own text."""
    try:
        yield
    except InputError:
        raise
    except kinds as error:
        raise InputError(f"{message}: {error}") from None


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End a command or a stage with the message alone, where a traceback would only hide it."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
