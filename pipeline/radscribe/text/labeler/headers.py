"""Finds a report's headers: section names, misspelt or not, view titles and organ headings."""

import re
from functools import lru_cache
from typing import NamedTuple

from radscribe.text.labeler.phrases import TOKEN, Phrases, spellings
from radscribe.text.vocabulary import read_toml, word_sets

# These two name no section themselves. Whether they open the findings depends on where they stand.
ORGAN, VIEW_TITLE = "organ", "view title"

_LONGEST_HEADER = 80
_SHORTEST_CORRECTED = 7
_LONGEST_WORD = 11
_CACHE_SIZE = 4096

# A header ends at a colon, at a dash, or at the end of a line that it has to itself. A sentence
# wrapped after its first word ("History / of falls") is told by how it goes on.
_WITHOUT_COLON = (
    r"[ \t*#]*+(?P<line>[a-z][a-z /&]{4,40}+)\**+(?:(?P<dash>-+(?=\s))|(?=\r?\n)"
    r"(?!\s*+(?:(?:of|is|are|was|were|with|to|for|and|or|in|on|from|shows?)\b|[.,:])))"
)
_HEADER_END = re.compile(rf"[:\n](?:(?<=:)|{_WITHOUT_COLON})")
_SET_APART = re.compile(
    r"(?:\n[ \t]*|(?:[a-z_]|XXX)[ \t]+(?=[A-Z]{2}))(?P<word>[A-Z][A-Za-z]+) *\Z"
)
# An addendum's header often has a number or a date, and no colon.
_ADDENDUM = re.compile(
    r"(?:^|(?<=[.\n]))[^\w\n.]{0,40}+(?P<header>addend(?:um|a)\b(?:[^a-z\n]{0,40}[:*)](?!\d))?)"
)


class Header(NamedTuple):
    name: str
    start: int
    end: int


def _less_one_letter(word: str) -> list[str]:
    return [word[:place] + word[place + 1 :] for place in range(len(word))]


SECTIONS = read_toml("labeler/vocabulary/sections.toml")
_WORDS = word_sets(SECTIONS)
_NAMES: Phrases[str] = Phrases([*SECTIONS["headers"].items(), (ORGAN, SECTIONS["organs"])])
_BY_LETTERS = {
    letters: name
    for name, phrases in SECTIONS["headers"].items()
    for phrase in phrases
    for spelling in spellings(phrase)
    if len(letters := "".join(spelling)) >= _SHORTEST_CORRECTED
}
_BY_SHORTENED = {
    shorter: name for letters, name in _BY_LETTERS.items() for shorter in _less_one_letter(letters)
}
_BY_TWICE_SHORTENED = {
    shorter: name
    for letters, name in _BY_SHORTENED.items()
    if _SHORTEST_CORRECTED <= len(letters) <= _LONGEST_WORD
    for shorter in _less_one_letter(letters)
}


def exact_name(words: list[str]) -> str | None:
    """The section that these words name, or ORGAN."""
    return next(iter(_NAMES.get(words)), None)


@lru_cache(_CACHE_SIZE)
def _corrected_name(letters: str) -> str | None:
    """The section that these letters name, allowing for a typing error or two lost letters."""
    # Two words are one error apart if dropping at most a letter from each makes them equal.
    for form in (letters, *_less_one_letter(letters)):
        if name := _BY_LETTERS.get(form) or _BY_SHORTENED.get(form):
            return name
    return _BY_TWICE_SHORTENED.get(letters)


def _ending(words: list[str], line_start: int) -> tuple[str, int] | None:
    """The header that ends these words, and its first word. `line_start` is a word's index."""
    if len(words) - line_start <= 5 and (found := _misspelt(words, line_start)):
        return found
    return _exact(words) or _view_title(words, line_start) or _misspelt(words, len(words) - 1)


def _exact(words: list[str]) -> tuple[str, int] | None:
    for first in range(max(len(words) - 6, 0), len(words)):
        if name := exact_name(words[first:]):
            is_common = first == len(words) - 1 and words[first] in _WORDS["common_nouns"]
            is_noun = is_common and first > 0 and words[first - 1] in _WORDS["determiners"]
            return None if is_noun else (name, first)
    return None


def _misspelt(words: list[str], first: int) -> tuple[str, int] | None:
    name = None if exact_name(words[first:]) else _corrected_name("".join(words[first:]))
    return (name, first) if name else None


def _view_title(words: list[str], line_start: int) -> tuple[str, int] | None:
    first = len(words)
    while first and (words[first - 1] in _WORDS["view_words"] or words[first - 1] in ",/&-"):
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
        addenda = [Header("addendum", *one.span("header")) for one in _ADDENDUM.finditer(lowered)]
        taken = {at for header in addenda for at in range(header.start, header.end)}
        headers = [h for h in headers if taken.isdisjoint(range(h.start, h.end))] + addenda
    return sorted(headers, key=lambda header: header.start)


def _usual_headers(text: str, lowered: str) -> list[Header]:
    if ":" not in lowered and "\n" not in lowered and " - " not in lowered[:_LONGEST_HEADER]:
        return []
    done = 0
    with_colon, without = [], []
    padded = "\n" + lowered  # the first line is a line too
    for end in _HEADER_END.finditer(padded):
        if end["line"]:
            words = end["line"].split()
            name = exact_name(words) or _corrected_name("".join(words))
            if name == ORGAN or end["line"].strip() in _WORDS["weak_headers"]:
                continue
            if name and (end["dash"] or _may_stand_alone(end, name)):
                done = end.end()
                without.append(Header(name, end.start("line") - 1, done - 1))
            continue
        start = max(done, end.start() - _LONGEST_HEADER)
        start = max(start, padded.rfind(".", start, end.start()) + 1)
        done = end.end()
        found = _header_at_end(padded[start : end.start()])
        # In "history of ___ COMPARISON:", only its capitals tell the header from a noun.
        if not found and (apart := _SET_APART.search(text, max(start - 1, 0), end.start() - 1)):
            start = apart.start("word") + 1
            found = _header_at_end(padded[start : end.start()])
        if found:
            name, offset, is_weak = found
            header = Header(name, start + offset - 1, done - 1)
            if not is_weak or starts_line(lowered, header):
                with_colon.append(header)
    named = {header.name for header in with_colon}
    return with_colon + [header for header in without if header.name not in named]


@lru_cache(_CACHE_SIZE)
def _header_at_end(text: str) -> tuple[str, int, bool] | None:
    """The header that ends the text before a colon: its section, its start, and if it is weak."""
    tokens = list(TOKEN.finditer(text))
    line = text.rfind("\n")
    line_start = sum(token.start() < line for token in tokens)
    found = _ending([token[0] for token in tokens], line_start)
    if found is None:
        return None
    first = tokens[found[1]]
    return found[0], first.start(), first[0] in _WORDS["weak_headers"]


def starts_line(text: str, header: Header) -> bool:
    before = text[max(header.start - _LONGEST_HEADER, 0) : header.start].rstrip(" \t*")
    return not before or before.endswith("\n")


def _may_stand_alone(line: re.Match[str], name: str) -> bool:
    """Whether a line is a header, and not a word that narrow wrapping left by itself."""
    start = line.start("line")
    before = line.string[max(start - _LONGEST_HEADER, 0) : start].rstrip("*#")
    opens_paragraph = not before.strip() or before[len(before.rstrip()) :].count("\n") > 1
    return name in ("findings", "impression") or opens_paragraph
