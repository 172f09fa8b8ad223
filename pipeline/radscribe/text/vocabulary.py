"""Reads the files of words and patterns that the rules use. Paths are relative to this package."""

import re
import tomllib
from pathlib import Path
from types import SimpleNamespace
from typing import Any

FOLDER = Path(__file__).parent


def read_toml(path: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / path).read_text("utf-8"))


def read_lines(path: str) -> list[str]:
    """The lines that are neither blank nor comments."""
    lines = (FOLDER / path).read_text("utf-8").splitlines()
    return [line.strip() for line in lines if line.strip() and line[0] != "#"]


def load(path: str, **fragments: str) -> SimpleNamespace:
    """A TOML file's entries as attributes. A string at its top level becomes a set of words.

    Each entry of its [regex] table is compiled, a list as alternatives. In one, `{name}` stands for
    any word of that set, for an earlier expression, or for one of the `fragments`.
    """
    entries = read_toml(path)
    for name, value in entries.items():
        if isinstance(value, str):
            entries[name] = frozenset(value.split())
            fragments[name] = "|".join(map(re.escape, sorted(entries[name])))
    for name, value in entries.pop("regex", {}).items():
        source = value if isinstance(value, str) else "|".join(value)
        fragments[name] = re.sub(r"\{([a-z_]+)\}", lambda slot: f"(?:{fragments[slot[1]]})", source)
        entries[name] = re.compile(fragments[name])
    return SimpleNamespace(**entries)
