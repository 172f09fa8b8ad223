"""Reads the files of words and patterns that the rules use. Paths are relative to this package."""

import tomllib
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parent


def read_toml(path: str) -> dict[str, Any]:
    return tomllib.loads((FOLDER / path).read_text("utf-8"))


def read_lines(path: str) -> list[str]:
    """The lines that are neither blank nor comments."""
    lines = (FOLDER / path).read_text("utf-8").splitlines()
    return [line.strip() for line in lines if line.strip() and line[0] != "#"]


def word_sets(table: dict[str, Any]) -> dict[str, frozenset[str]]:
    """Each string of a table as a set of words."""
    return {key: frozenset(value.split()) for key, value in table.items() if isinstance(value, str)}
