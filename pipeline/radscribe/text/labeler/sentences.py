"""One sentence, read: mentions first, then their statuses, then their attributes."""

from typing import NamedTuple

from radscribe.text.labeler import clauses, modifiers, scope, sites, statements
from radscribe.text.labeler.clauses import Hit, Part
from radscribe.text.labeler.labels import NEGATIVE, UNCERTAIN
from radscribe.text.labeler.lexicon import Diseases, Grammar, LookAlike, Statement
from radscribe.text.labeler.phrases import TOKEN

# Rules look about within a sentence, so cutting longer ones keeps time linear in a report's length.
MAX_WORDS = 150


class Finding(NamedTuple):
    """A mention, placed by character within its sentence."""

    label: str
    start: int
    end: int
    details: tuple[str, str | None, str | None, str | None, str | None]  # `Mention`'s last fields


class Reading(NamedTuple):
    findings: list[Finding]
    patterns: list[str]
    says_something: bool


def read(sentence: str, diseases: Diseases, rules: Grammar) -> Reading:
    """Read a sentence in lower case, without its full stop."""
    tokens = list(TOKEN.finditer(sentence))
    words = [token[0] for token in tokens]
    findings = []
    for offset in range(0, len(words), MAX_WORDS):
        for hit in _mentions([*words[offset : offset + MAX_WORDS], "."], diseases, rules):
            start, end = tokens[offset + hit.start].start(), tokens[offset + hit.end - 1].end()
            details = hit.status, hit.cue, hit.side, hit.zone, hit.severity
            findings.append(Finding(hit.label, start, end, details))
    return Reading(
        findings,
        [rules.pattern_of[word] for word in words if word in rules.pattern_of],
        bool(findings)
        or any(w.isascii() and w.isalpha() and w not in rules.placeholders for w in words),
    )


def _mentions(words: list[str], diseases: Diseases, rules: Grammar) -> list[Hit]:
    hits = _find(words, diseases)
    if not hits:
        return hits
    parts = clauses.split(words, hits, rules)
    sites.drop_look_alikes(words, parts, rules)
    subjects = [hit for hit in hits if hit.statement]
    if subjects:
        statements.complete(words, parts)
    scope.decide(words, parts)
    modifiers.attach(words, parts, rules)
    for sign in subjects:
        if sign.statement and (causes := sign.statement.yields_to):
            named = (h for h in hits if not h.dropped and h.statement is not sign.statement)
            sign.dropped |= any(hit.label in causes and hit.status != NEGATIVE for hit in named)
    if _weighs_alternatives(parts):
        for hit in hits:
            hit.dropped |= hit.status == UNCERTAIN and words[hit.start] in rules.broad
    return [hit for hit in hits if not hit.dropped]


def _weighs_alternatives(parts: list[Part]) -> bool:
    return any(
        part.joint in ("or", "versus") or any("differential" in cue.text for cue in part.cues)
        for part in parts
    )


def _find(words: list[str], diseases: Diseases) -> list[Hit]:
    """Mentions and subjects in order, with overlapping ones of a label joined."""
    hits: list[Hit] = []
    latest: dict[str | Statement, Hit] = {}
    look_alikes = []
    for start, end, meaning in diseases.phrases.every(words):
        if isinstance(meaning, LookAlike):
            look_alikes.append((meaning.label, start, end))
        elif meaning in latest and start < latest[meaning].end:
            latest[meaning].end = max(end, latest[meaning].end)
        else:
            if isinstance(meaning, str):
                latest[meaning] = Hit(meaning, start, end, start)
            else:
                latest[meaning] = Hit(meaning.label, start, end, start, meaning)
            hits.append(latest[meaning])
    for label, start, end in look_alikes:
        for hit in hits:
            # A longer phrase outweighs one that ends it: "pleural and pericardial effusions".
            outweighs = hit.start < start and end == hit.end
            if hit.label == label and start < hit.end and hit.start < end and not outweighs:
                hit.dropped = True
    return hits
