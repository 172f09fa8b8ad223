"""Each sentence of a report with what it asserts and denies."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import compress
from typing import Any

from radscribe.text import history, tokenization
from radscribe.text.deidentification.allow_list import AllowList, mask_names
from radscribe.text.labeler import Labeler, Mention, ReportLabels
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, UNCERTAIN, Finding, findings_of
from radscribe.text.labeler.lexicon import CUES
from radscribe.text.targets.stock import plain_sentence
from radscribe.text.vocabulary import read_lines

_GAP = re.compile(r"\b(?:x-)?xxxx\b|_{2,}")
# What led up to a removed word, and now leads nowhere: "effusion, seen by on".
_LOOSE_ENDS = re.compile(
    r"^(?:[,;] )+|(?: (?:[,;]|an?|and|at|by|for|from|in|of|on|or|per|since|the|to|with))+(?= \.$)"
)
_ABBREVIATED = re.compile(rf"\b({'|'.join(CUES.abbreviations)})\.", re.IGNORECASE)
_UNREADABLE = "xxxx"
_CLAIMS = [
    (re.compile(rf"\b(?:{pattern})\b"), frozenset(diseases.split(", ")))
    for pattern, _, diseases in (line.rpartition(": ") for line in read_lines("targets/claims.txt"))
]


@dataclass(frozen=True)
class Sentence:
    tokens: tuple[str, ...]
    text: str  # what the offsets of its mentions refer to
    mentions: tuple[Mention, ...]
    patterns: frozenset[str]
    asserts: frozenset[str]
    denies: frozenset[str]
    other_abnormalities: frozenset[str]

    def __hash__(self) -> int:
        """Sentences are the keys of many caches, and to hash every field would be slow."""
        return hash(self.text)


def whole_report(study: Mapping[str, Any]) -> str:
    """The final report of a study's row, from which all of its labels are read."""
    return tokenization.joined([study["report"], study.get("impression") or ""])


class SentenceReader:
    """Reads reports sentence by sentence. Most sentences recur, and are labelled only once."""

    def __init__(
        self,
        labeler: Labeler,
        drop_history: bool = False,
        findings_first: bool = False,
        deidentify: bool = False,
    ) -> None:
        self.labeler, self.drop_history, self.findings_first = labeler, drop_history, findings_first
        self.deidentify = deidentify
        self.sentence = lru_cache(100_000)(self._sentence)
        self._deidentified = lru_cache(100_000)(self._without_identifiers)

    @cached_property
    def allow_list(self) -> AllowList:
        return AllowList(self.labeler)

    def target(self, report: str, whole: str | None = None) -> list[Sentence]:
        """The report as a generator should learn to write it, with the findings of `whole`.

        With `deidentify`, every token is on the allow-list. A report of which nothing can be kept
        becomes one unreadable word, since every report needs a target.
        """
        labels = self.labeler.label(whole or report)
        named = mask_names(report) if self.deidentify else report
        written = tokenization.sentences(_ABBREVIATED.sub(r"\1", named))
        kept = filter(None, map(self._of_this_study, written)) if self.drop_history else written
        read = self._read(kept)
        if whole:  # An addendum's finding overrules the first report's "no pneumothorax".
            read = [one for one in read if one.denies.isdisjoint(labels.found)]
        read = self._with_findings(read, labels)
        read = read or self._with_findings(self._read(written), labels)
        return self.arrange(read or self._read([_UNREADABLE] if written else []))

    def arrange(self, sentences: list[Sentence]) -> list[Sentence]:
        if not self.findings_first:
            return sentences
        order = self.labeler.diseases
        return sorted(sentences, key=lambda s: min(map(order.index, s.asserts), default=len(order)))

    def _with_findings(self, sentences: list[Sentence], labels: ReportLabels) -> list[Sentence]:
        """Drop the sentences that say more than `labels`, and restate what is then missing."""
        wanted = findings_of(labels.mentions)
        kept = [one for one in sentences if _says_no_more(one, wanted, labels.other_abnormalities)]
        if missing := set(_missing(kept, wanted)):
            kept = [one for one in kept if not (one.asserts and one.asserts <= missing)]
            kept += [self.restated(name, labels) for name in _missing(kept, wanted)]
        others = labels.other_abnormalities.difference(*(one.other_abnormalities for one in kept))
        return kept + [self.parse(f"There is {name}") for name in sorted(others)]

    def restated(self, disease: str, labels: ReportLabels) -> Sentence:
        """What `labels` say of a disease that they have found, in stock words."""
        finding = findings_of(labels.mentions)[disease]
        said = (m for m in labels.mentions if m.label == disease and m.status != NEGATIVE)
        zone = next((mention.zone for mention in said if mention.zone), None)
        uncertain = finding.status == UNCERTAIN
        stock = self.stock(disease, finding.side, zone, uncertain)
        if findings_of(stock.mentions) == {disease: finding}:
            return stock
        # The stock wording of a hernia is the hiatal one, which has no side.
        return self.parse(f"There {'may be' if uncertain else 'is'} {finding.side or ''} {disease}")

    def stock(
        self, disease: str, side: str | None, zone: str | None = None, uncertain: bool = False
    ) -> Sentence:
        return self.parse(plain_sentence(disease, side, zone, uncertain, self.labeler))

    def parse(self, sentence: str) -> Sentence:
        """Read one written sentence, as `self.sentence` reads its tokens."""
        return self.sentence(tuple(tokenization.sentence_tokens(sentence)[0]))

    def _read(self, sentences: Iterable[str]) -> list[Sentence]:
        read = list(map(self.parse, sentences))
        return [one for one in map(self._deidentified, read) if one] if self.deidentify else read

    def _without_identifiers(self, sentence: Sentence) -> Sentence | None:
        tokens = sentence.tokens
        # Closing a gap gives words new neighbours, so what is left is checked again.
        while not all(allowed := self.allow_list.allowed(tokens)):
            tokens = tuple(_LOOSE_ENDS.sub("", " ".join(compress(tokens, allowed))).split())
        if tokens == sentence.tokens:
            return sentence
        closed = self.sentence(tokens)
        return closed if closed.asserts and closed.asserts <= sentence.asserts else None

    def _of_this_study(self, sentence: str) -> str | None:
        alone = history.without_history(sentence)
        if alone is None or not _GAP.search(alone):
            return alone
        # A gap is a word that nobody can read. Only a finding is worth keeping around one.
        closed = " ".join(_GAP.sub(" ", alone).split())
        return closed if self.labeler.label(closed).found else None

    def _sentence(self, tokens: tuple[str, ...]) -> Sentence:
        written = tokenization.readable(tokens).lower().rstrip(".")
        labels = self.labeler.label(written)
        denies = {mention.label for mention in labels.mentions if mention.status == NEGATIVE}
        for pattern, diseases in _CLAIMS:
            if pattern.search(written):
                denies |= diseases
        return Sentence(
            tokens,
            written,
            labels.mentions,
            labels.patterns,
            labels.found,
            frozenset(denies - labels.found),
            labels.other_abnormalities,
        )


@cache
def built_in_reader() -> SentenceReader:
    """For text as it comes in, where a workspace's own phrases are not known."""
    return SentenceReader(Labeler())


def findings_in(text: str) -> dict[str, Finding | None]:
    """All that cleaning must preserve. An abnormality outside the labels has no details."""
    labels = built_in_reader().labeler.label(text)
    return {**findings_of(labels.mentions), **dict.fromkeys(labels.other_abnormalities)}


def states_nothing(text: str) -> bool:
    """Whether it has words but states and denies nothing: pending, nondiagnostic, not English."""
    return any(map(str.isalpha, text)) and not built_in_reader().labeler.label(text).diseases


def _says_no_more(sentence: Sentence, wanted: dict[str, Finding], others: frozenset[str]) -> bool:
    return sentence.other_abnormalities <= others and all(
        name in wanted
        and wanted[name].status in (status, POSITIVE)
        and (side is None or wanted[name].side in (side, "bilateral"))
        for name, (status, side) in findings_of(sentence.mentions).items()
    )


def _missing(sentences: list[Sentence], wanted: dict[str, Finding]) -> Iterator[str]:
    said = findings_of(mention for one in sentences for mention in one.mentions)
    return (name for name, finding in wanted.items() if said.get(name) != finding)
