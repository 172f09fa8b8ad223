"""Minimum Bayes risk decoding: chooses a draft's wording, and how much it says of what is normal.

The likeliest report is short, and copies whichever template one radiologist used most. So its
sentences are exchanged for others that recur in training, while that raises the BLEU expected
against a training report. A finding keeps its status, side, zone and severity.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, starmap
from typing import Self

from radscribe.models.generators.grounding import clash
from radscribe.text import tokenization
from radscribe.text.targets.sentences import Sentence

_ORDERS = (1, 2, 3, 4)
_MIN_SHARE, _MIN_REPORTS = 0.01, 2
_ROUNDING = 0.1
_Ngrams = tuple[int, *tuple[frozenset[str], ...]]
"""A sentence's length, then for each order the common n-grams that end in it."""


def _grams(tokens: Sequence[str], order: int) -> list[str]:
    return [" ".join(tokens[start : start + order]) for start in range(len(tokens) - order + 1)]


@dataclass(frozen=True)
class NgramCounts:
    """Statistics of the training reports' wording."""

    length: float
    """Their mean number of tokens."""
    shares: dict[str, float]
    """The share of them that has each common n-gram of up to four tokens."""
    sentences: tuple[str, ...]
    """The training sentences that recur. Only these may be put into a draft, because BLEU would
    reward a garbled sentence of common n-grams."""

    @classmethod
    def of(cls, reports: Sequence[str], words: Collection[str]) -> Self:
        counts: Counter[str] = Counter()
        sentences: Counter[str] = Counter()
        length = 0
        for report in reports:
            tokens = tokenization.metric_tokens(report)
            sentences.update(set(map(" ".join, tokenization.sentence_tokens(report))))
            counts.update({gram for order in _ORDERS for gram in _grams(tokens, order)})
            length += len(tokens)
        least, known = max(_MIN_REPORTS, _MIN_SHARE * len(reports)), set(words)

        def common(runs: Counter[str], least: float) -> list[str]:
            return sorted(r for r, n in runs.items() if n >= least and known.issuperset(r.split()))

        shares = {run: round(counts[run] / len(reports), 4) for run in common(counts, least)}
        recurring = common(sentences, max(_MIN_REPORTS, least / 10))
        return cls(length / len(reports), shares, tuple(recurring))


class ConsensusRewriter:
    def __init__(self, counts: NgramCounts, options: Sequence[Sentence]) -> None:
        self._counts = counts
        self._options = list(filter(_is_normal, options))
        self._alike: dict[tuple[object, ...], list[Sentence]] = {}
        for one in options:
            if one.asserts:
                self._alike.setdefault(_meaning(one), []).append(one)
        self._ngrams = lru_cache(50_000)(self._common_ngrams)
        self._done = lru_cache(50_000)(self._reworded)

    def __call__(self, report: list[Sentence], findings: Collection[str]) -> list[Sentence]:
        return self._done(tuple(report), frozenset(findings))

    def _reworded(self, draft: tuple[Sentence, ...], findings: frozenset[str]) -> list[Sentence]:
        report = list(draft)
        options = [one for one in self._options if one.denies.isdisjoint(findings)]
        while True:
            edits = [*_normal_edits(report, options), *self._paraphrases(report)]
            ranked = sorted([report, *edits], key=self._expected_bleu, reverse=True)
            best = next(one for one in ranked if one is report or self._is_coherent(one))
            if best is report:
                return report
            report = best

    def _is_coherent(self, report: list[Sentence]) -> bool:
        return not any(starmap(clash, combinations(report, 2)))

    def _paraphrases(self, report: list[Sentence]) -> Iterator[list[Sentence]]:
        for place, sentence in enumerate(report):
            for option in self._alike.get(_meaning(sentence), ()):
                yield [*report[:place], option, *report[place + 1 :]]

    def _common_ngrams(self, before: tuple[str, ...], own: tuple[str, ...]) -> _Ngrams:
        lead, words = (tokenization.metric_tokens(" ".join(tokens)) for tokens in (before, own))
        runs = (_grams([*lead[max(0, len(lead) - n + 1) :], *words], n) for n in _ORDERS)
        return len(words), *(frozenset(self._counts.shares.keys() & grams) for grams in runs)

    def _expected_bleu(self, report: list[Sentence]) -> float:
        """The logarithm of the BLEU expected against a training report. An n-gram that the report
        repeats matches once."""
        if not report:
            return -math.inf
        tokens = [one.tokens for one in report]
        lengths, *orders = zip(*map(self._ngrams, [(), *tokens], tokens), strict=True)
        shares, length = self._counts.shares, sum(lengths)
        matches = (math.fsum(map(shares.__getitem__, set().union(*runs))) for runs in orders)
        precision = sum(math.log((count + 1e-3) / length) for count in matches) / len(orders)
        # BLEU's brevity penalty, smoothed. A greedy search would get stuck at its sharp corner.
        short = min(self._counts.length / length - 1, 10)
        return precision - _ROUNDING * math.log1p(math.exp(short / _ROUNDING))


def _is_normal(sentence: Sentence) -> bool:
    return bool(sentence.denies) and not sentence.asserts


def _meaning(sentence: Sentence) -> tuple[object, ...]:
    said = {(m.label, m.status, m.side, m.zone, m.severity) for m in sentence.mentions}
    return frozenset(said), sentence.denies


def _normal_edits(report: list[Sentence], options: list[Sentence]) -> Iterator[list[Sentence]]:
    """The report with one normal sentence added, replaced or left out."""
    places = [place for place, sentence in enumerate(report) if _is_normal(sentence)]
    for place in [*places, len(report)]:
        before, after = report[:place], report[place + 1 :]
        yield before + after
        named = {mention.label for one in before + after for mention in one.mentions}
        denied = {disease for one in before + after for disease in one.denies}
        for option in options:
            mostly_new = 2 * len(option.denies - denied) > len(option.denies)
            if mostly_new and named.isdisjoint(mention.label for mention in option.mentions):
                yield [*before, option, *after]
