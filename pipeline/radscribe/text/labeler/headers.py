"""Finds a report's headers: section names, misspelt or not, view titles and organ headings."""

import re
from functools import lru_cache
from typing import NamedTuple

from radscribe.text.labeler.phrases import TOKEN, Phrases, lower
from radscribe.text.vocabulary import load

# These two name no section themselves. Whether they open the findings depends on where they stand.
ORGAN, VIEW_TITLE = "organ", "view title"

_LONGEST_HEADER = 80
_SHORTEST_CORRECTED = 7
_LONGEST_WORD = 11
_CACHE_SIZE = 4096


class Header(NamedTuple):
    name: str
    start: int
    end: int


def _shortened(letters: str) -> list[str]:
    """The letters as they are, and then with each one of them left out."""
    return [letters, *(letters[:place] + letters[place + 1 :] for place in range(len(letters)))]


SECTIONS = load("labeler/vocabulary/sections.toml")
_NAMES: Phrases[str] = Phrases([*SECTIONS.headers.items(), (ORGAN, SECTIONS.organs)])
_BY_SHORTENED = {
    shorter: name
    for words, name, _ in _NAMES
    if name != ORGAN and len(letters := "".join(words)) >= _SHORTEST_CORRECTED
    for shorter in _shortened(letters)
}
_BY_TWICE_SHORTENED = {
    shorter: name
    for letters, name in _BY_SHORTENED.items()
    if _SHORTEST_CORRECTED <= len(letters) <= _LONGEST_WORD
    for shorter in _shortened(letters)
}


def section_name(header: str) -> str | None:
    """The usual name of the section that `header` opens."""
    name = _exact_name(TOKEN.findall(lower(header)))
    return None if name == ORGAN else name


def _exact_name(words: list[str]) -> str | None:
    """The section that these words name, or ORGAN."""
    return next(iter(_NAMES.get(words)), None)


@lru_cache(_CACHE_SIZE)
def _corrected_name(letters: str) -> str | None:
    """The section that these letters name, allowing for a typing error or two lost letters."""
    # Two words are one error apart if dropping at most a letter from each makes them equal.
    names = filter(None, map(_BY_SHORTENED.get, _shortened(letters)))
    return next(names, _BY_TWICE_SHORTENED.get(letters))


def _exact(words: list[str]) -> tuple[str, int] | None:
    for first in range(max(len(words) - 6, 0), len(words)):
        if name := _exact_name(words[first:]):
            is_common = first == len(words) - 1 and words[first] in SECTIONS.common_nouns
            is_noun = is_common and first > 0 and words[first - 1] in SECTIONS.determiners
            return None if is_noun else (name, first)
    return None


def _misspelt(words: list[str], first: int) -> tuple[str, int] | None:
    name = None if _exact_name(words[first:]) else _corrected_name("".join(words[first:]))
    return (name, first) if name else None


def _view_title(words: list[str], line_start: int) -> tuple[str, int] | None:
    first = len(words)
    while first and (words[first - 1] in SECTIONS.view_words or words[first - 1] in ",/&-"):
        first -= 1
    if first < line_start < len(words) and words[line_start - 1] not in ("and", "the", "of"):
        first = line_start
    while first < len(words) and words[first] in (",", "/", "-", "&", "of", "the", "and"):
        first += 1
    title = words[first:]
    stands_alone = first == line_start and title in (["chest"], ["cxr"], ["thorax"], ["xr"])
    if (len(title) > 1 or stands_alone) and any(word.isalpha() for word in title):
        return VIEW_TITLE, first
    return None


def find_headers(text: str, lowered: str) -> list[Header]:
    """The headers of a report, in order. `lowered` is `lower(text)`."""
    headers = _usual_headers(text, lowered)
    if "addend" in lowered:
        marks = SECTIONS.addendum.finditer(lowered)
        addenda = [Header("addendum", *mark.span("header")) for mark in marks]
        taken = {at for header in addenda for at in range(header.start, header.end)}
        headers = [h for h in headers if taken.isdisjoint(range(h.start, h.end))] + addenda
    return sorted(headers, key=lambda header: header.start)


def _usual_headers(text: str, lowered: str) -> list[Header]:
    if ":" not in lowered and "\n" not in lowered and " - " not in lowered[:_LONGEST_HEADER]:
        return []
    done = 0
    with_colon, without = [], []
    padded = "\n" + lowered  # the first line is a line too
    for end in SECTIONS.header_end.finditer(padded):
        if end["line"]:
            words = end["line"].split()
            name = _exact_name(words) or _corrected_name("".join(words))
            if name == ORGAN or end["line"].strip() in SECTIONS.weak_headers:
                continue
            if name and (end["dash"] or _may_stand_alone(end, name)):
                done = end.end()
                without.append(Header(name, end.start("line") - 1, done - 1))
            continue
        colon = end.start()
        start = max(done, colon - _LONGEST_HEADER)
        start = max(start, padded.rfind(".", start, colon) + 1)
        done = end.end()
        ending = _header_at_end(padded[start:colon])
        # In "history of ___ COMPARISON:", only its capitals tell the header from a noun.
        if not ending and (apart := SECTIONS.set_apart.search(text, max(start - 1, 0), colon - 1)):
            start = apart.start("word") + 1
            ending = _header_at_end(padded[start:colon])
        if ending:
            name, offset, is_weak = ending
            header = Header(name, start + offset - 1, done - 1)
            if not is_weak or starts_line(lowered, header):
                with_colon.append(header)
    named = {header.name for header in with_colon}
    return with_colon + [header for header in without if header.name not in named]


@lru_cache(_CACHE_SIZE)
def _header_at_end(text: str) -> tuple[str, int, bool] | None:
    """The header that ends the text before a colon: its section, its start, and if it is weak."""
    tokens = list(TOKEN.finditer(text))
    words, line = [token[0] for token in tokens], text.rfind("\n")
    line_start = sum(token.start() < line for token in tokens)
    ending = _misspelt(words, line_start) if len(words) - line_start <= 5 else None
    ending = ending or _exact(words) or _view_title(words, line_start)
    if ending := ending or _misspelt(words, len(words) - 1):
        name, first = ending
        return name, tokens[first].start(), words[first] in SECTIONS.weak_headers
    return None


def starts_line(text: str, header: Header) -> bool:
    before = text[max(header.start - _LONGEST_HEADER, 0) : header.start].rstrip(" \t*")
    return not before or before.endswith("\n")


def _may_stand_alone(line: re.Match[str], name: str) -> bool:
    """Whether a line is a header, and not a word that narrow wrapping left by itself."""
    start = line.start("line")
    before = line.string[max(start - _LONGEST_HEADER, 0) : start].rstrip("*#")
    opens_paragraph = not before.strip() or before[len(before.rstrip()) :].count("\n") > 1
    return name in ("findings", "impression") or opens_paragraph
