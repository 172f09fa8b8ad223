"""Splits a sentence into parts at commas, conjunctions and similar words.

This shallow structure stands in for a dependency parse. Positions are word indices.
"""

from dataclasses import dataclass, field

from radscribe.text.labeler.labels import POSITIVE, SUPPORT_DEVICES
from radscribe.text.labeler.lexicon import CUES, ROLES, Statement

_MORE = ("more", "better")
LISTING = ("comma", "and", "or", "slash", "versus")


@dataclass(slots=True, eq=False)
class Hit:
    """A candidate mention, whose status and attributes the rules fill in."""

    label: str
    start: int
    end: int
    anchor: int  # the word that a cue must reach: "enlarged" in "the heart is not enlarged"
    statement: Statement | None = None  # set if it is a statement's subject, such as "heart"
    status: str = POSITIVE
    cue: str | None = None
    dropped: bool = False
    side: str | None = None
    zone: str | None = None
    severity: str | None = None
    remaining_side: str | None = None  # "left" in "the right one has resolved; the left persists"


@dataclass(slots=True)
class Term:
    """One occurrence of a phrase from cues.toml. `kind` is its table and `name` its key there."""

    start: int
    end: int
    kind: str
    name: str
    text: str


@dataclass(slots=True, eq=False)
class Part:
    """A clause or a list's item, with the mentions and cues that lie in it."""

    joint: str  # what joins it to the part before: a key of [joints], or "" for the first
    start: int
    end: int = 0
    after_comma: bool = False
    hits: list[Hit] = field(default_factory=list)
    cues: list[Term] = field(default_factory=list)
    marks: list[Term] = field(default_factory=list)  # its phrases from [words]
    verb: Term | None = None  # the part's first verb

    def has(self, name: str) -> bool:
        return any(mark.name == name for mark in self.marks)


def split(words: list[str], hits: list[Hit]) -> list[Part]:
    """Cut a sentence, whose last word is its full stop. Each part gets its hits, cues and marks."""
    end = len(words) - 1
    inside = {at for hit in hits for at in range(hit.start, hit.end)}
    ends = {hit.end for hit in hits}
    parts = [part := Part("", 0)]
    for first, last, roles in ROLES.longest(words, 0, end + 1):
        # A cue may end in the mark that follows it: "is difficult to exclude, ...".
        takes_comma = words[last - 1] == "," and last - first > 1
        last -= takes_comma or last > end
        for kind, name in roles:
            if first in inside and kind != "words":
                continue
            if kind == "joints":
                if not _is_within_description(words, first, hits):
                    part = _cut(parts, name, first, last)
            elif name == "than" and not _prefers(words[:first]):
                continue
            elif kind != "words":
                part.cues.append(Term(first, last, kind, name, " ".join(words[first:last])))
            elif name == "endings":
                ends.add(last)
            else:
                # Lines without full stops run together: "no pneumothorax small left effusion".
                runs_on = name in ("affirming", "placing") and first in ends and first > part.start
                if runs_on and hits[-1].start >= last and _has_negation(parts):
                    part = _cut(parts, "turn", first, first)
                part.marks.append(mark := Term(first, last, kind, name, words[first]))
                if part.verb is None and name.endswith("verbs"):
                    part.verb = mark
        if takes_comma:
            part = _cut(parts, "comma", last, last + 1)
    part.end = end
    for hit in hits:
        next(part for part in reversed(parts) if part.start <= hit.start).hits.append(hit)
    return _split_headings(parts) if ":" in words else parts


def _prefers(words: list[str]) -> bool:
    """Whether they hold a phrase such as "more in keeping" or "more typical"."""
    after_more = (words[at + 1 : at + 3] for at, word in enumerate(words) if word in _MORE)
    return any(map(CUES.likeness.intersection, after_more))


def _is_within_description(words: list[str], at: int, hits: list[Hit]) -> bool:
    """Whether a joint only separates adjectives: "no acute, large post-biopsy pneumothorax"."""
    if words[at] != "post":
        return words[at] == "," and words[at - 1] in CUES.adjectives
    return all(hit.end != at for hit in hits) and any(
        at + 2 <= hit.start <= at + 5
        and hit.label != SUPPORT_DEVICES
        and {"of", ",", "for", "with"}.isdisjoint(words[at : hit.start])
        for hit in hits
    )


def _cut(parts: list[Part], joint: str, before: int, after: int) -> Part:
    part = parts[-1]
    if part.start == before and len(parts) > 1:  # ", and" makes one cut, not two
        if part.joint not in ("turn", "colon") and joint != "comma":
            part.joint = joint
        part.start = after
    else:
        part.end = before
        parts.append(Part(joint, after, after_comma=joint == "comma"))
    return parts[-1]


def _has_negation(parts: list[Part]) -> bool:
    return any(cue.kind == "negative" for part in parts for cue in part.cues)


def _split_headings(parts: list[Part]) -> list[Part]:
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
