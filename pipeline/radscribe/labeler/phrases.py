"""Words, and phrases of words: how they are written down and how they are found."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Hyphens, brackets and the gaps that de-identification leaves (XXXX, ___) are not tokens, and all
# white space is alike, so that none of them can change a label.
TOKEN = re.compile(
    r"(?<![^\W_])(?!x{3,}(?![^\W_]))(?:\d+(?:\.\d+)+[^\W_]*|[^\W_]+(?:'[st]\b)?)"
    r"|(?<!\S)\.\d+|[.,;:?!/&+=\u2022]|(?<!\S)[-*](?!\S)|(?<=\s\d)\)"
)
STOPS = frozenset(".;!)*\u2022")
MAX_SPELLINGS = 10_000

_CHOICE = re.compile(r"\(([^()]*)\)")
_STEM = 5
_VALUES, _STEMS = 0, 1  # keys of a trie's node that no word can equal


def lower(text: str) -> str:
    """Lower case, character for character, so that offsets hold."""
    if not text.isascii():
        # The dotted capital I is the one letter whose lower case is longer.
        for odd, plain in ("\u0130i", "\u2019'", "\u2013-", "\u2014-"):
            text = text.replace(odd, plain)
    return text.lower()


def words_of(text: str) -> list[str]:
    return TOKEN.findall(lower(text))


def spellings(phrase: str) -> set[tuple[str, ...]]:
    """The words of every way to read `phrase`, in which `(a|b)` is a choice."""
    pieces = _CHOICE.split(phrase)
    if any(mark in piece for piece in pieces[::2] for mark in "()|"):
        raise ValueError("write a choice as (a|b), with no brackets inside it")
    texts = [pieces[0]]
    for choice, after in zip(pieces[1::2], pieces[2::2], strict=True):
        options = choice.split("|")
        if len(texts) * len(options) > MAX_SPELLINGS:
            raise ValueError(
                f"it has over {MAX_SPELLINGS:,} spellings; split it into several lines"
            )
        texts = [text + option + after for text in texts for option in options]
    return {tuple(words) for text in texts if (words := words_of(text))}


class Phrases(Generic[T]):
    """A trie of phrases, each with the values that it stands for."""

    def __init__(self) -> None:
        self._root: dict[Any, Any] = {}

    def __bool__(self) -> bool:
        return bool(self._root)

    def add(self, words: Sequence[str], value: T, *, open_ended: bool = False) -> None:
        """An open-ended phrase takes a plural, or any ending if its last word is long enough."""
        *first, last = words
        node = self._root
        for word in first:
            node = node.setdefault(word, {})
        for form in (last, last + "s") if open_ended else (last,):
            values = node.setdefault(form, {}).setdefault(_VALUES, [])
            if value not in values:
                values.append(value)
        if open_ended and len(last) >= _STEM:
            node.setdefault(_STEMS, {}).setdefault(last[:_STEM], []).append((last, value))

    def get(self, words: Sequence[str]) -> list[T]:
        """The values of exactly this phrase."""
        node = self._root
        for word in words:
            if word not in node:
                return []
            node = node[word]
        return node.get(_VALUES, [])

    def longest(self, words: list[str], start: int, end: int) -> Iterator[tuple[int, int, list[T]]]:
        """Matches that do not overlap: the one that starts first, and then the longest."""
        root, done = self._root, start
        for first in range(start, end):
            if words[first] in root and first >= done:
                node, last, values = root[words[first]], first + 1, None
                while True:
                    if _VALUES in node:
                        done, values = last, node[_VALUES]
                    if last == end or words[last] not in node:
                        break
                    node, last = node[words[last]], last + 1
                if values:
                    yield first, done, values

    def every(self, words: list[str]) -> Iterator[tuple[int, int, T]]:
        """All matches, in the order of their first words."""
        root, end = self._root, len(words)
        open_ended = _STEMS in root
        for first, word in enumerate(words):
            if open_ended or word in root:
                node = root
                for last in range(first, end):
                    word = words[last]
                    if _STEMS in node:
                        for stem, value in node[_STEMS].get(word[:_STEM], ()):
                            if word.startswith(stem):
                                yield first, last + 1, value
                    if word not in node:
                        break
                    node = node[word]
                    for value in node.get(_VALUES, ()):
                        yield first, last + 1, value
