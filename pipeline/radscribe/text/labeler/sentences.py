"""Labels one sentence: finds its mentions, then their statuses, then their attributes."""

import re
import unicodedata
from itertools import accumulate
from typing import NamedTuple

from radscribe.text.labeler import clauses, forms, lines, modifiers, scope, sites, statements
from radscribe.text.labeler.clauses import Hit, Part
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, SUPPORT_DEVICES, UNCERTAIN
from radscribe.text.labeler.lexicon import DiseasePhrases, Grammar, Statement, Unmention
from radscribe.text.labeler.phrases import TOKEN, lower

# Some rules take quadratic time in a sentence's length, so longer sentences are cut into pieces.
MAX_WORDS = 150
_GAPS_AND_TOKENS = re.compile(f"({TOKEN.pattern})")

# A mention's label, its first character within the sentence, the one after its last, and the
# remaining fields of `Mention`.
Finding = tuple[str, int, int, tuple[str, str | None, str | None, str | None, str | None]]


class SentenceLabels(NamedTuple):
    findings: list[Finding]
    patterns: list[str]
    has_text: bool
    says_it_recurred: bool = False  # of the last finding in the sentence before


def read(sentence: str, diseases: DiseasePhrases, rules: Grammar) -> SentenceLabels:
    """Read a sentence without its full stop. It is in lower case, unless it has several lines."""
    text = lower(sentence) if "\n" in sentence else sentence
    if forms.may_be_form(text):
        text = forms.rewrite(text, diseases)
    if "\n" in text.strip():
        text = lines.mark_ends(text, sentence, diseases, rules)
    if ";" not in text:
        return _read_statement(text, 0, diseases, rules)
    readings, start = [], 0
    for statement in text.split(";"):
        readings.append(_read_statement(statement, start, diseases, rules))
        start += len(statement) + 1
    return SentenceLabels(
        [finding for reading in readings for finding in reading.findings],
        [pattern for reading in readings for pattern in reading.patterns],
        any(reading.has_text for reading in readings),
        readings[0].says_it_recurred,
    )


def _read_statement(text: str, at: int, diseases: DiseasePhrases, rules: Grammar) -> SentenceLabels:
    pieces = _GAPS_AND_TOKENS.split(text)
    words = pieces[1::2]
    findings: list[Finding] = []
    edges: list[int] = []
    for offset in range(0, len(words), MAX_WORDS):
        if hits := _mentions([*words[offset : offset + MAX_WORDS], "."], diseases, rules):
            edges = edges or list(accumulate(map(len, pieces), initial=at))
            for hit in hits:
                details = hit.status, hit.cue, hit.side, hit.zone, hit.severity
                start, end = edges[2 * (offset + hit.start) + 1], edges[2 * (offset + hit.end)]
                findings.append((hit.label, start, end, details))
    patterns = list(filter(None, map(rules.pattern_of.get, words)))
    if findings:
        return SentenceLabels(findings, patterns, True)
    # A separate accent would cut a foreign word into pieces that look English.
    whole = words if text.isascii() else TOKEN.findall(unicodedata.normalize("NFC", text))
    has_words = any(w.isascii() and w.isalpha() and w not in rules.placeholders for w in whole)
    return SentenceLabels(findings, patterns, has_words, _says_it_recurred(words, rules))


def _says_it_recurred(words: list[str], rules: Grammar) -> bool:
    if rules.pronouns.isdisjoint(words[:3]):
        return False
    found = rules.roles.longest([*words, "."], 0, len(words) + 1)
    cues = {role for _, _, roles in found for role in roles if role.kind not in ("words", "joints")}
    return cues == {("recurred", "after")}


def _mentions(words: list[str], diseases: DiseasePhrases, rules: Grammar) -> list[Hit]:
    hits = _find(words, diseases)
    if not hits:
        return hits
    parts = clauses.split(words, hits, rules)
    sites.drop_look_alikes(words, parts, rules)
    subjects = [hit for hit in hits if hit.statement]
    if subjects:
        statements.complete(words, parts)
        if all(hit.dropped for hit in hits):
            return []
    scope.assign_statuses(words, parts, rules)
    for hit in hits:
        if hit.status == POSITIVE and words[hit.start] in rules.removals:
            hit.status, hit.cue = NEGATIVE, words[hit.start]
        elif hit.status == NEGATIVE and hit.label == SUPPORT_DEVICES:
            hit.dropped |= _names_fault(words, hit, rules)
    for part in parts:  # In "large left cavitary mass", the modifiers describe the mass.
        part.hits = [hit for hit in part.hits if hit.label not in diseases.others]
    modifiers.attach(words, parts, rules)
    for sign in subjects:
        if sign.statement and (causes := sign.statement.yields_to):
            named = (h for h in hits if not h.dropped and h.statement is not sign.statement)
            sign.dropped |= any(hit.label in causes and hit.status != NEGATIVE for hit in named)
    if not rules.broad.isdisjoint(words) and _is_differential(parts):
        for hit in hits:
            hit.dropped |= hit.status == UNCERTAIN and words[hit.start] in rules.broad
    return [hit for hit in hits if not hit.dropped]


def _names_fault(words: list[str], device: Hit, rules: Grammar) -> bool:
    """Whether it stands as in "lead-related complication" or "loosening of hardware"."""
    linking = ("related", "associated", "lead", "tip", "of", "from", "to", "in")
    sides = (words[device.end :], reversed(words[: device.start]))
    return any(next((w for w in side if w not in linking), "") in rules.faults for side in sides)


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
    for start, end, meaning in diseases.phrases.every(words):
        if isinstance(meaning, Unmention):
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
