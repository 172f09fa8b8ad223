"""Each sentence of a report with what it asserts and denies."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.resources import files
from itertools import compress

from radscribe.text import history, tokenization
from radscribe.text.deidentification.allow_list import AllowList, mask_names
from radscribe.text.labeler import Labeler, Mention

_GAP = re.compile(r"\b(?:x-)?xxxx\b|_{2,}")
# What led up to a removed word, and now leads nowhere: "effusion, seen by on".
_LOOSE_ENDS = re.compile(
    r"^(?:[,;] )+|(?: (?:[,;]|an?|and|at|by|for|from|in|of|on|or|per|since|the|to|with))+(?= \.$)"
)
_UNREADABLE = "xxxx"
_CLAIM_LINES = (
    files("radscribe.text.targets").joinpath("claims.txt").read_text("utf-8").splitlines()
)
_CLAIMS = [
    (re.compile(rf"\b(?:{pattern})\b"), frozenset(diseases.split(", ")))
    for pattern, _, diseases in (line.rpartition(": ") for line in _CLAIM_LINES if line[0] != "#")
]


@dataclass(frozen=True)
class Sentence:
    tokens: tuple[str, ...]
    mentions: tuple[Mention, ...]
    patterns: frozenset[str]
    asserts: frozenset[str]
    denies: frozenset[str]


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

    def target(self, report: str) -> list[Sentence]:
        """The report as a generator should learn to write it.

        With `deidentify`, every token is on the allow-list. A report of which nothing can be kept
        becomes one unreadable word, since every report needs a target.
        """
        written = tokenization.sentences(mask_names(report) if self.deidentify else report)
        kept = (
            [one for one in map(self._of_this_study, written) if one] if self.drop_history else []
        )
        read = self._read(kept) or self._read(written)
        return self.arrange(read or self._read([_UNREADABLE] if written else []))

    def arrange(self, sentences: list[Sentence]) -> list[Sentence]:
        if not self.findings_first:
            return sentences
        order = self.labeler.diseases
        return sorted(sentences, key=lambda s: min(map(order.index, s.asserts), default=len(order)))

    def _read(self, sentences: list[str]) -> list[Sentence]:
        read = [self.sentence(tuple(tokenization.sentence_tokens(one)[0])) for one in sentences]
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
        denies = {mention.label for mention in labels.mentions if mention.status == "negative"}
        for pattern, diseases in _CLAIMS:
            if pattern.search(written):
                denies |= diseases
        denied = frozenset(denies - labels.found)
        return Sentence(tokens, labels.mentions, labels.patterns, labels.found, denied)
