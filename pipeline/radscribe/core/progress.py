"""Progress and warnings, all on standard error so that standard output holds only results."""

import os
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def _leads() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(message: str) -> None:
    if _leads():
        print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` under a progress bar."""
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track as bar

    console = Console(stderr=True, quiet=not _leads())
    yield from bar(items, escape(description), total=total, console=console, refresh_per_second=2)
