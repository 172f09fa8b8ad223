"""A sentence as a row of parts, cut at commas, conjunctions and the like.

This shallow structure stands in for a dependency parse. Positions count words.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from radscribe.labeler.labels import POSITIVE
from radscribe.labeler.lexicon import Grammar, Role, Statement

# Rules look about within a sentence, so bounding it keeps time linear in a report's length.
MAX_SENTENCE_WORDS = 150

LISTING = ("comma", "and", "or", "slash", "versus")
_CUES = ("negative", "removed", "uncertain", "hypothetical")


@dataclass(slots=True, eq=False)
class Hit:
    """A mention while the rules work on it."""

    label: str
    start: int
    end: int
    anchor: int  # the word that a cue must reach: "enlarged" in "the heart is not enlarged"
    statement: Statement | None = None  # where it is a statement's subject
    status: str = POSITIVE
    cue: str | None = None
    dropped: bool = False
    attributes: dict[str, str | None] = field(default_factory=dict)


class Term(NamedTuple):
    """A phrase of cues.toml, found."""

    start: int
    end: int
    kind: str
    name: str
    text: str


@dataclass(slots=True, eq=False)
class Part:
    joint: str  # what joins it to the part before: a key of [joints], or "" for the first
    start: int
    end: int = 0
    after_comma: bool = False
    hits: list[Hit] = field(default_factory=list)
    cues: list[Term] = field(default_factory=list)
    marks: list[Term] = field(default_factory=list)  # its phrases from [words]
    verb: Term | None = None  # the first

    def has(self, name: str) -> bool:
        return any(mark.name == name for mark in self.marks)


def split(words: list[str], start: int, end: int, hits: list[Hit], rules: Grammar) -> list[Part]:
    """Cut the sentence `words[start:end]`, and give each part its hits, cues and marks."""
    inside = {i for hit in hits for i in range(hit.start, hit.end)}
    ends = {hit.end for hit in hits}
    part = Part("", start)
    parts = [part]

    def cut(joint: str, before: int, after: int) -> Part:
        if part.start == before and len(parts) > 1:  # ", and" is one joint
            if part.joint != "turn" and (joint != "comma" or part.joint == "colon"):
                part.joint = joint
            part.start = after
            return part
        part.end = before
        parts.append(Part(joint, after, after_comma=joint == "comma"))
        return parts[-1]

    for first, last, role in _roles(words, start, end, inside, rules):
        if role.kind == "joints":
            part = cut(role.name, first, last)
            continue
        term = Term(first, last, role.kind, role.name, " ".join(words[first:last]))
        if role.kind in _CUES:
            part.cues.append(term)
        elif role.name == "endings":
            ends.add(last)
        else:
            # Lines without full stops run together: "no pneumothorax small left effusion".
            runs_on = role.name in ("affirming", "placing") and first in ends and first > part.start
            if runs_on and any(hit.start >= last for hit in hits) and _is_denial(part):
                part = cut("turn", first, first)
            part.marks.append(term)
            if part.verb is None and role.name.endswith("verbs"):
                part.verb = term
    part.end = end
    _deal(hits, parts)
    return _part_headings(parts) if ":" in words[start:end] else parts


def _roles(
    words: list[str], start: int, end: int, inside: set[int], rules: Grammar
) -> Iterator[tuple[int, int, Role]]:
    # A cue may end in the mark that follows it ("is difficult to exclude."), so look one word on.
    for first, last, roles in rules.roles.longest(words, start, min(end + 1, len(words))):
        if first == end or (first in inside and roles[0].kind != "words"):
            continue
        takes_comma = words[last - 1] == "," and last - first > 1
        for role in roles:
            yield first, min(last - takes_comma, end), role
        if takes_comma:
            yield last - 1, last, Role("joints", "comma")


def _is_denial(part: Part) -> bool:
    return any(cue.kind == "negative" for cue in part.cues)


def _deal(hits: list[Hit], parts: list[Part]) -> None:
    place = 0
    for hit in hits:
        while place + 1 < len(parts) and hit.start >= parts[place + 1].start:
            place += 1
        parts[place].hits.append(hit)


def _part_headings(parts: list[Part]) -> list[Part]:
    """In "pneumothorax: no effusion: small", cut the second heading off the first one's answer."""
    result = []
    for part, following in zip(parts, [*parts[1:], None], strict=True):
        result.append(part)
        if following is None or following.joint != "colon" or part.joint != "colon":
            continue
        at = min((h.start for h in part.hits if h.end == part.end), default=part.end - 1)
        if at > part.start:
            result.append(Part("turn", at, part.end, hits=[h for h in part.hits if h.start >= at]))
            part.hits = [hit for hit in part.hits if hit.start < at]
            part.end = at
    return result
