"""Tokenisation, the notation of phrases, and the trie that finds them in a sentence."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# Hyphens, brackets and the gaps that de-identification leaves (XXXX, ___) are not tokens, so
# that none of them can change a label. A dash between spaces is one, because it separates items.
TOKEN = re.compile(
    r"(?=\S)(?:\b(?!x{3,}\b)(?:\d+(?:\.\d+)+\w*|\w+(?:'[st]\b)?)"
    r"|[.,:?/&+=\u2205\u2610]|-(?<!\S-)(?!\S)|#(?! ?\d+\b)|[<>](?= ?\d))"
)
MAX_SPELLINGS = 10_000

_CHOICE = re.compile(r"\(([^()]*)\)")
_STEM = 5
_VALUES, _STEMS = 0, 1  # keys of a trie's node that no word can equal


def lower(text: str) -> str:
    """Lower case, character for character, so that offsets hold. Underscores become spaces."""
    if not text.isascii():
        # The dotted capital I is the one letter whose lower case is longer.
        for odd, plain in ("\u0130i", "\u2019'", "\u2013-", "\u2014-", "\u2212-", "\u2026."):
            text = text.replace(odd, plain)
    return text.lower().replace("_", " ")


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
    return {tuple(words) for text in texts if (words := TOKEN.findall(lower(text)))}


class Phrases(Generic[T]):
    """A trie of phrases, each with the values that it stands for."""

    def __init__(self, groups: Iterable[tuple[T, Iterable[str]]]) -> None:
        self._root: dict[Any, Any] = {}
        self._entries: list[tuple[tuple[str, ...], T, bool]] = []
        for value, phrases in groups:
            self.add_all(phrases, value)

    def __iter__(self) -> Iterator[tuple[tuple[str, ...], T, bool]]:
        """Each phrase's words, its value, and whether its last word takes any ending."""
        return iter(self._entries)

    def add_all(self, phrases: Iterable[str], value: T) -> None:
        for phrase in phrases:
            for words in spellings(phrase):
                self.add(words, value)

    def add(self, words: Sequence[str], value: T, *, open_ended: bool = False) -> None:
        """An open-ended phrase takes a plural, or any ending if its last word is long enough."""
        *first, last = words
        has_stem = open_ended and len(last) >= _STEM
        node = self._root
        for word in first:
            node = node.setdefault(word, {})
        for form in (last, last + "s") if open_ended else (last,):
            values = node.setdefault(form, {}).setdefault(_VALUES, [])
            self._entries.append(((*first, form), value, has_stem))
            if value not in values:
                values.append(value)
        if has_stem:
            node.setdefault(_STEMS, {}).setdefault(last[:_STEM], []).append((last, value))

    def get(self, words: Sequence[str]) -> list[T]:
        """The values of exactly this phrase."""
        node = self._root
        for word in words:
            if word not in node:
                return []
            node = node[word]
        return node.get(_VALUES, [])

    def longest(self, words: list[str], start: int, end: int) -> list[tuple[int, int, list[T]]]:
        """Matches that do not overlap: the one that starts first, and then the longest."""
        root, done, found = self._root, start, []
        for first, word in enumerate(words[start:end], start):
            if word in root and first >= done:
                node, last, values = root[word], first + 1, None
                while True:
                    if _VALUES in node:
                        done, values = last, node[_VALUES]
                    if last == end or words[last] not in node:
                        break
                    node, last = node[words[last]], last + 1
                if values:
                    found.append((first, done, values))
        return found

    def every(self, words: list[str]) -> list[tuple[int, int, T]]:
        """All matches, in the order of their first words."""
        root, end, found = self._root, len(words), []
        stems = root.get(_STEMS)
        for first, word in enumerate(words):
            if word in root or (stems and word[:_STEM] in stems):
                node = root
                for last in range(first, end):
                    word = words[last]
                    if _STEMS in node:
                        for stem, value in node[_STEMS].get(word[:_STEM], ()):
                            if word.startswith(stem):
                                found.append((first, last + 1, value))
                    if word not in node:
                        break
                    node = node[word]
                    for value in node.get(_VALUES, ()):
                        found.append((first, last + 1, value))
        return found
