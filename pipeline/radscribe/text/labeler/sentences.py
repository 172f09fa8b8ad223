"""Labels one sentence: finds its mentions, then their statuses, then their attributes."""

import re
from itertools import accumulate
from typing import NamedTuple

from radscribe.text.labeler import (
    clauses,
    content,
    forms,
    lines,
    modifiers,
    scope,
    sites,
    statements,
)
from radscribe.text.labeler.clauses import Hit, Part
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, SUPPORT_DEVICES, UNCERTAIN
from radscribe.text.labeler.lexicon import (
    PATTERNS,
    ROLES,
    WORDS,
    DiseasePhrases,
    Statement,
    Unmention,
)
from radscribe.text.labeler.phrases import TOKEN, lower

# Some rules take quadratic time in a sentence's length, so longer sentences are cut into pieces.
MAX_WORDS = 150
_GAPS_AND_TOKENS = re.compile(f"({TOKEN.pattern})")
_CONTRACTION = re.compile(r"n't\b(?<!\bcan't)")
_PATTERN_OF = {word: name for name, words in PATTERNS.items() for word in words}


class SentenceLabels(NamedTuple):
    hits: list[tuple[int, int, Hit]]  # each with its span of characters within the sentence
    patterns: list[str]
    says_something: bool
    foreignness: float
    says_it_recurred: bool  # of the last finding in the sentence before


def read(sentence: str, diseases: DiseasePhrases) -> SentenceLabels:
    """Read a sentence without its full stop."""
    text = _CONTRACTION.sub(" nt", lower(sentence))  # of the same length, so that offsets hold
    if forms.may_be_form(text):
        text = forms.rewrite(text, diseases)
    if "\n" in text.strip():
        text = lines.mark_ends(text, sentence, diseases)
    hits: list[tuple[int, int, Hit]] = []
    patterns: list[str] = []
    at, recurred, describes = 0, False, False
    for statement in text.split(";"):
        pieces = _GAPS_AND_TOKENS.split(statement)
        words = ["not" if word == "nt" else word for word in pieces[1::2]]
        edges = list(accumulate(map(len, pieces), initial=at))
        for offset in range(0, len(words), MAX_WORDS):
            for hit in _mentions([*words[offset : offset + MAX_WORDS], "."], diseases):
                start, end = edges[2 * (offset + hit.start) + 1], edges[2 * (offset + hit.end)]
                hits.append((start, end, hit))
        patterns += filter(None, map(_PATTERN_OF.get, words))
        if at == 0 and not hits:
            recurred = _says_it_recurred(words)
        describes = describes or bool(hits) or content.describes_image(words)
        at += len(statement) + 1
    return SentenceLabels(hits, patterns, describes, content.foreignness(sentence), recurred)


def _says_it_recurred(words: list[str]) -> bool:
    if WORDS["pronouns"].isdisjoint(words[:3]):
        return False
    found = ROLES.longest([*words, "."], 0, len(words) + 1)
    cues = {role for _, _, roles in found for role in roles if role.kind not in ("words", "joints")}
    return cues == {("recurred", "after")}


def _mentions(words: list[str], diseases: DiseasePhrases) -> list[Hit]:
    hits = _find(words, diseases)
    if not hits:
        return hits
    parts = clauses.split(words, hits)
    sites.drop_look_alikes(words, parts)
    subjects = [hit for hit in hits if hit.statement]
    if subjects:
        statements.complete(words, parts)
    scope.assign_statuses(words, parts)
    for hit in hits:
        if hit.status == POSITIVE and words[hit.start] in WORDS["removals"]:
            hit.status, hit.cue = NEGATIVE, words[hit.start]
        elif hit.status == NEGATIVE and hit.label == SUPPORT_DEVICES:
            hit.dropped |= _names_fault(words, hit)
    for part in parts:  # In "large left cavitary mass", the modifiers describe the mass.
        part.hits = [hit for hit in part.hits if hit.label not in diseases.others]
    modifiers.attach(words, parts)
    for sign in subjects:
        if sign.statement and (causes := sign.statement.yields_to):
            named = (h for h in hits if not h.dropped and h.statement is not sign.statement)
            sign.dropped |= any(hit.label in causes and hit.status != NEGATIVE for hit in named)
    if not WORDS["broad"].isdisjoint(words) and _is_differential(parts):
        for hit in hits:
            hit.dropped |= hit.status == UNCERTAIN and words[hit.start] in WORDS["broad"]
    return [hit for hit in hits if not hit.dropped]


def _names_fault(words: list[str], device: Hit) -> bool:
    """Whether it stands as in "lead-related complication" or "loosening of hardware"."""
    linking = ("related", "associated", "lead", "tip", "of", "from", "to", "in")
    sides = (words[device.end :], reversed(words[: device.start]))
    return any(next((w for w in side if w not in linking), "") in WORDS["faults"] for side in sides)


def _is_differential(parts: list[Part]) -> bool:
    return any(
        part.joint in ("or", "versus") or any("differential" in cue.text for cue in part.cues)
        for part in parts
    )


def _find(words: list[str], diseases: DiseasePhrases) -> list[Hit]:
    """Mentions and subjects in order, with overlapping ones of a label joined."""
    hits: list[Hit] = []
    latest: dict[str | Statement, Hit] = {}
    look_alikes = []
    for start, end, meaning in diseases.every(words):
        if isinstance(meaning, Unmention):
            look_alikes.append((meaning.label, start, end))
        elif meaning in latest and start < latest[meaning].end:
            latest[meaning].end = max(end, latest[meaning].end)
        else:
            statement = meaning if isinstance(meaning, Statement) else None
            label = meaning if isinstance(meaning, str) else meaning.label
            latest[meaning] = Hit(label, start, end, start, statement)
            hits.append(latest[meaning])
    for label, start, end in look_alikes:
        for hit in hits:
            # A longer phrase outweighs one that ends it: "pleural and pericardial effusions".
            outweighs = hit.start < start and end == hit.end
            if hit.label == label and start < hit.end and hit.start < end and not outweighs:
                hit.dropped = True
    return hits
