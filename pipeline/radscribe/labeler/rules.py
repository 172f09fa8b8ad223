"""The labeler: from a report's text to its mentions and labels."""

from collections.abc import Iterator
from pathlib import Path
from typing import Self

from radscribe.errors import InputError
from radscribe.labeler import clauses, modifiers, scope, sites, statements
from radscribe.labeler.clauses import MAX_SENTENCE_WORDS, Hit
from radscribe.labeler.labels import (
    NEGATIVE,
    NO_FINDING,
    POSITIVE,
    SUPPORT_DEVICES,
    UNCERTAIN,
    Mention,
    ReportLabels,
)
from radscribe.labeler.lexicon import Diseases, grammar
from radscribe.labeler.phrases import STOPS, TOKEN, lower
from radscribe.labeler.sections import observed_spans, says_something

MAX_REPORT_CHARACTERS = 1_000_000

_RANK = {NEGATIVE: 0, UNCERTAIN: 1, POSITIVE: 2}


class Labeler:
    """Labels reports with the built-in phrases and those in `phrases_dir`.

    That folder may hold `mention/<Label>.txt` and `unmention/<Label>.txt`. A new name adds a disease.
    """

    def __init__(self, phrases_dir: Path | None = None) -> None:
        if phrases_dir is None:
            self._load(None, None)
        else:
            self._load(Path(phrases_dir, "mention"), Path(phrases_dir, "unmention"))

    @classmethod
    def _from_folders(cls, mention_dir: Path | None, unmention_dir: Path | None) -> Self:
        """The CheXpert labeler's flags name the two folders apart."""
        labeler = cls.__new__(cls)
        labeler._load(mention_dir, unmention_dir)
        return labeler

    def _load(self, mention_dir: Path | None, unmention_dir: Path | None) -> None:
        self._rules = grammar()
        self._phrases = Diseases(mention_dir, unmention_dir)
        self.diseases: tuple[str, ...] = self._phrases.names
        self.patterns: tuple[str, ...] = self._rules.patterns

    def label(self, text: str) -> ReportLabels:
        """Label what a report says was seen; an indication or a comparison does not count."""
        if len(text) > MAX_REPORT_CHARACTERS:
            raise InputError(
                f"a report has {len(text):,} characters, and the labeler reads up to "
                f"{MAX_REPORT_CHARACTERS:,}"
            )
        lowered = lower(text)
        mentions, signs, patterns, spoke = [], [], set[str](), False
        pattern_of = self._rules.pattern_of
        for start, end in observed_spans(lowered):
            tokens = list(TOKEN.finditer(lowered, start, end))
            words = [token[0] for token in tokens]
            spoke = spoke or says_something(words)
            patterns.update(pattern_of[word] for word in pattern_of.keys() & words)
            for hit in self._read([*words, "."]):
                first, last = tokens[hit.start].start(), tokens[hit.end - 1].end()
                mention = Mention(
                    hit.label, first, last, text[first:last], hit.status, hit.cue, **hit.attributes
                )
                mentions.append(mention)
                if hit.statement and hit.statement.yields_to:
                    signs.append(mention)
        return _aggregate(_without_denied(mentions, signs), frozenset(patterns), spoke)

    def _read(self, words: list[str]) -> Iterator[Hit]:
        """The mentions among these words, with their statuses and attributes."""
        hits, rules, taken = self._find(words), self._rules, 0
        for start, end in self._sentences(words):
            first = taken
            while taken < len(hits) and hits[taken].start < end:
                taken += 1
            if first == taken:
                continue
            own = hits[first:taken]
            parts = clauses.split(words, start, end, own, rules)
            sites.drop_look_alikes(words, parts, rules)
            statements.complete(words, parts, rules)
            scope.decide(words, parts)
            modifiers.attach(words, parts, rules)
            _drop_explained_signs(own)
            yield from (hit for hit in own if not hit.dropped)

    def _sentences(self, words: list[str]) -> Iterator[tuple[int, int]]:
        start = 0
        for end in [i for i, word in enumerate(words) if word in STOPS]:
            if end + 1 < len(words) and self._is_abbreviation(words, end):
                continue
            while end - start > MAX_SENTENCE_WORDS:
                yield start, start + MAX_SENTENCE_WORDS
                start += MAX_SENTENCE_WORDS
            yield start, end
            start = end + 1

    def _is_abbreviation(self, words: list[str], stop: int) -> bool:
        return words[stop] == "." and words[stop - 1] in self._rules.abbreviations

    def _find(self, words: list[str]) -> list[Hit]:
        """Phrases and subjects in order, with overlapping ones of a label joined."""
        hits: list[Hit] = []
        latest: dict[str, Hit] = {}
        for start, end, label in self._phrases.mentions.every(words):
            if label in latest and start < latest[label].end:
                latest[label].end = max(end, latest[label].end)
            else:
                latest[label] = Hit(label, start, end, start)
                hits.append(latest[label])
        for start, end, statement in self._rules.subjects.every(words):
            subject = latest.get(statement.label)
            if subject and subject.statement and start < subject.end:
                subject.end = max(end, subject.end)
            else:
                latest[statement.label] = Hit(statement.label, start, end, start, statement)
                hits.append(latest[statement.label])
        hits.sort(key=lambda hit: hit.start)
        look_alikes = {
            (label, i)
            for start, end, label in self._phrases.unmentions.every(words)
            for i in range(start, end)
        }
        if look_alikes:
            for hit in hits:
                covered = [(hit.label, i) in look_alikes for i in range(hit.start, hit.end)]
                # A look-alike inside a longer phrase leaves it be: "pleural and pericardial ...".
                hit.dropped = covered[0] or (any(covered) and hit.end - hit.start < 3)
        return hits


def _drop_explained_signs(sentence: list[Hit]) -> None:
    for sign in sentence:
        if sign.statement and (causes := sign.statement.yields_to):
            sign.dropped |= any(hit.label in causes and hit.status != NEGATIVE for hit in sentence)


def _without_denied(mentions: list[Mention], signs: list[Mention]) -> list[Mention]:
    """A mere sign of a disease does not count against a plain denial of it."""
    if not signs:
        return mentions
    mere = set(signs)
    denials = {(m.label, m.side) for m in mentions if m.status == NEGATIVE and m not in mere}
    return [
        m for m in mentions if m not in mere or not {(m.label, None), (m.label, m.side)} & denials
    ]


def _aggregate(mentions: list[Mention], patterns: frozenset[str], spoke: bool) -> ReportLabels:
    """CheXpert's rule: positive beats uncertain, which beats negative."""
    diseases: dict[str, str] = {}
    for mention in mentions:
        if _RANK[mention.status] >= _RANK[diseases.get(mention.label, NEGATIVE)]:
            diseases[mention.label] = mention.status
    normal = all(status == NEGATIVE or name == SUPPORT_DEVICES for name, status in diseases.items())
    # As in CheXpert, a user's phrases for No Finding name other abnormalities, and only bar it.
    if diseases.pop(NO_FINDING, None):
        mentions = [mention for mention in mentions if mention.label != NO_FINDING]
    if normal and spoke:
        diseases[NO_FINDING] = POSITIVE
    return ReportLabels(diseases, patterns, tuple(mentions))
