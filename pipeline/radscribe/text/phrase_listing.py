"""The phrases that a labeler was built with, a workspace's own among them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from radscribe.text.labeler import Labeler


class Phrase(NamedTuple):
    words: tuple[str, ...]
    meaning: object
    """The disease's name, where the phrase is a mention of one."""
    open_ended: bool
    """Its last word takes any ending."""


def phrases_of(labeler: Labeler) -> Iterator[Phrase]:
    return _below(labeler._phrases.phrases._root, ())


def _below(node: dict[Any, Any], words: tuple[str, ...]) -> Iterator[Phrase]:
    for key, child in node.items():
        if isinstance(key, str):
            yield from _below(child, (*words, key))
        elif isinstance(child, dict):
            stems = (stem for some in child.values() for stem in some)
            yield from (Phrase((*words, last), meaning, True) for last, meaning in stems)
        else:
            yield from (Phrase(words, meaning, False) for meaning in child)
