"""The sections of a report, by their headers."""

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import NamedTuple

from radscribe.text.labeler.lexicon import read_toml, trie
from radscribe.text.labeler.phrases import TOKEN, lower

# The sections that say what was seen. "" is the text before the first header.
_OBSERVED = ("", "findings", "impression", "addendum")
_ONE_SENTENCE = ("comparison", "technique", "examination")
_ORGAN = "organ"
_LONGEST_HEADER = 80

# A header ends at a colon, or at the end of a line that it has to itself. A sentence wrapped
# after its first word ("History / of falls") is told by how it goes on.
_OWN_LINE = (
    r"[ \t]*+(?P<line>[a-z][a-z /&]{4,40}+)(?=\r?\n)"
    r"(?!\s*+(?:(?:of|is|are|was|were|with|to|for|and|or|in|on|from|shows?)\b|[.,:]))"
)
_HEADER_END = re.compile(rf"[:\n](?:(?<=:)|{_OWN_LINE})")
_PARAGRAPH_END = re.compile(r"\S[ \t\r]*\n[ \t\r]*\n(?=[ \t]*\S)")
_SENTENCE_END = re.compile(r"\.(?=\s)")


class _Section(NamedTuple):
    name: str
    start: int
    end: int


class _Headers:
    def __init__(self) -> None:
        words = read_toml("sections")
        self.names = trie([*words["headers"].items(), (_ORGAN, words["organs"])])
        self.view_words = frozenset(words["view_words"].split())
        self.determiners = frozenset(words["determiners"].split())
        self.common_nouns = frozenset(words["common_nouns"].split())

    def ending(self, words: list[str]) -> tuple[str, int] | None:
        """The section that the last of these words open, and the header's first word."""
        for first in range(max(len(words) - 6, 0), len(words)):
            if names := self.names.get(words[first:]):
                common = first == len(words) - 1 and words[first] in self.common_nouns
                if common and first and words[first - 1] in self.determiners:
                    return None
                return names[0], first
        first = len(words)
        while first and (words[first - 1] in self.view_words or words[first - 1] in ",/"):
            first -= 1
        while first < len(words) and words[first] in (",", "/", "of", "the", "and"):
            first += 1
        title = words[first:]
        if len(title) > 1 or (title == ["chest"] and words[first - 1 : first] in ([], ["."])):
            return ("findings", first) if any(word.isalpha() for word in title) else None
        return None


_headers = cache(_Headers)


def parse_sections(text: str) -> dict[str, str]:
    """Each section's text on one line, under its usual name; empty if the report has no headers.

    The names are those of vocabulary/sections.toml. Sections of one name are joined.
    """
    bodies: dict[str, list[str]] = {}
    for name, start, end in _sections(lower(text)):
        if name:
            bodies.setdefault(name, []).extend(text[start:end].split())
    return {name: " ".join(words) for name, words in bodies.items()}


def section_name(header: str) -> str | None:
    """The usual name of the section that `header` opens."""
    names = _headers().names.get(TOKEN.findall(lower(header)))
    return names[0] if names and names[0] != _ORGAN else None


def observed_spans(lowered: str) -> Iterator[tuple[int, int]]:
    """Where a report, in lower case, says what was seen."""
    sections = _sections(lowered)
    has_findings = any(section.name == "findings" for section in sections)
    for name, start, end in sections:
        if name in _OBSERVED:
            yield start, end
        elif name in _ONE_SENTENCE and not has_findings:
            stop = _SENTENCE_END.search(lowered, start, end)
            yield stop.end() if stop else end, end


def only_sections(text: str, names: Collection[str]) -> str | None:
    """`text` with all but these sections blanked out, so offsets hold. None if it has none."""
    kept = ""
    for name, start, end in _sections(lower(text)):
        if name in names:
            kept += ";" * (start - len(kept)) + text[start:end]
    return kept or None


def _sections(lowered: str) -> list[_Section]:
    sections, name, start = [], "", 0
    for opened, header_start, header_end in _find_headers(lowered):
        if opened == _ORGAN:
            if name in _OBSERVED:
                continue
            opened, header_end = "findings", header_start
        sections.append(_Section(name, start, header_start))
        name, start = opened, header_end
    sections.append(_Section(name, start, len(lowered)))
    return _with_unheaded_findings(lowered, sections)


def _find_headers(lowered: str) -> list[_Section]:
    """Each header's section, and where the header itself lies."""
    if ":" not in lowered and "\n" not in lowered:
        return []
    headers, done = _headers(), 0
    with_colon, alone = [], []
    padded = "\n" + lowered  # the first line is a line too
    for end in _HEADER_END.finditer(padded):
        if end["line"]:
            names = headers.names.get(end["line"].split())
            if names and _may_stand_alone(padded, end.start("line"), names[0]):
                done = end.end()
                alone.append(_Section(names[0], end.start("line") - 1, done - 1))
            continue
        start = _sentence_start(padded, done, end.start())
        tokens = list(TOKEN.finditer(padded, start, end.start()))
        done = end.end()
        if found := headers.ending([token[0] for token in tokens]):
            with_colon.append(_Section(found[0], tokens[found[1]].start() - 1, done - 1))
    named = {header.name for header in with_colon}
    with_colon += [header for header in alone if header.name not in named]
    return sorted(with_colon, key=lambda header: header.start)


def _sentence_start(lowered: str, earliest: int, colon: int) -> int:
    earliest = max(earliest, colon - _LONGEST_HEADER)
    return max(earliest, lowered.rfind(".", earliest, colon))


def _may_stand_alone(text: str, start: int, name: str) -> bool:
    """Whether a line is a header, and not a word that narrow wrapping left by itself."""
    before = text[max(start - _LONGEST_HEADER, 0) : start]
    opens_paragraph = not before.strip() or before[len(before.rstrip()) :].count("\n") > 1
    return name in ("findings", "impression") or (opens_paragraph and name != _ORGAN)


def _with_unheaded_findings(lowered: str, sections: list[_Section]) -> list[_Section]:
    """Many reports give their findings no header, only a new paragraph after the preliminaries."""
    names = [section.name for section in sections]
    if "findings" in names:
        return sections
    place = (names.index("impression") if "impression" in names else len(names)) - 1
    name, start, end = sections[place]
    if name in ("indication", *_ONE_SENTENCE) and (
        gap := _PARAGRAPH_END.search(lowered, start, end)
    ):
        halves = [_Section(name, start, gap.end()), _Section("findings", gap.end(), end)]
        sections[place : place + 1] = halves
    return sections
