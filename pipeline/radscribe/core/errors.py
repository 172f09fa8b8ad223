"""The one error that is the user's to mend."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, row or param cannot be used; the message names it and says why."""


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End a command or a stage with the message alone, where a traceback would only hide it."""
    try:
        yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        raise SystemExit(1) from None
