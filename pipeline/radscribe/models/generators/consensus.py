"""Minimum Bayes risk decoding: chooses a draft's wording, and how much it says of what is normal.

The likeliest report is short, and copies whichever template one radiologist used most. So its
sentences are exchanged for others that recur in training, while that raises the BLEU expected
against a training report. A finding keeps its status, side, zone and severity.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, pairwise, starmap
from operator import itemgetter
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from radscribe.models.generators.grounding import clash
from radscribe.text import tokenization
from radscribe.text.targets.sentences import Sentence

_ORDERS = (1, 2, 3, 4)
_MIN_SHARE, _MIN_REPORTS = 0.01, 2
_ROUNDING = 0.1
_UNITS = 10_000  # Shares have four decimals.
_Floats = NDArray[np.float64]
_Indices = NDArray[np.intp]
_Words = tuple[str, ...]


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


class _ExpectedBleu:
    """The log BLEU expected against a training report, in which a repeated n-gram matches once.

    N-grams are held as indices into the shares, with a row for each order. Index 0 has no share,
    and stands for padding and for any rare n-gram.
    """

    def __init__(self, counts: NgramCounts, options: Sequence[Sentence]) -> None:
        self._length = counts.length
        self._index = {gram: index for index, gram in enumerate(counts.shares, 1)}
        # Whole numbers add up exactly, so that equal reports tie.
        self._shares = np.round(np.array([0, *counts.shares.values()]) * _UNITS)
        self._orders = np.eye(len(_ORDERS))[[0, *(gram.count(" ") for gram in counts.shares)]]
        self._within = lru_cache(50_000)(self._ngrams_within)
        self._across = lru_cache(200_000)(self._ngrams_across)
        self._into, self._out_of = lru_cache(5_000)(self._after), lru_cache(5_000)(self._before)
        self._words = [_words(option) for option in options]
        self._lengths = np.array(list(map(len, self._words)))
        width = max(self._lengths, default=0)
        self._options = np.array([self._ngrams_within(words, width) for words in self._words])

    def of(self, report: list[Sentence]) -> float:
        matches, _, length = self._matches(report)
        return float(self._log_bleu(matches, length)) if length else -math.inf

    def with_options(
        self, before: list[Sentence], rows: _Indices, after: list[Sentence]
    ) -> _Floats:
        """For each of the options in `rows`, put between these sentences."""
        matches, unmatched, length = self._matches(before, after)
        into = self._into(_words(before[-1])[-3:] if before else ())[rows]
        out_of = self._out_of(_words(after[0])[:3] if after else ())[rows]
        ngrams = np.concatenate([self._options[rows], into, out_of * (out_of != into)], 2)
        return self._log_bleu(matches + unmatched[ngrams].sum(2), length + self._lengths[rows])

    def _matches(self, *passages: list[Sentence]) -> tuple[_Floats, _Floats, int]:
        """Their expected matches in each order, the shares that they leave, and their length."""
        ngrams, length = [self._within(())], 0
        for passage in passages:
            sentences = list(map(_words, passage))
            ngrams += map(self._within, sentences)
            ngrams += [
                self._across(first[-3:], second[:3]) for first, second in pairwise(sentences)
            ]
            length += sum(map(len, sentences))
        unmatched = self._shares.copy()
        unmatched[np.concatenate(ngrams, 1)] = 0
        return (self._shares - unmatched) @ self._orders, unmatched, length

    def _log_bleu(self, matches: _Floats, length: Any) -> _Floats:
        precision = np.log((matches / _UNITS + 1e-3).prod(-1)) / len(_ORDERS) - np.log(length)
        # BLEU's brevity penalty, smoothed. A greedy search would get stuck at its sharp corner.
        short = np.minimum(self._length / length - 1, 10)
        return precision - _ROUNDING * np.logaddexp(0, short / _ROUNDING)

    def _after(self, end: _Words) -> _Indices:
        return np.array([self._across(end, words[:3]) for words in self._words])

    def _before(self, start: _Words) -> _Indices:
        return np.array([self._across(words[-3:], start) for words in self._words])

    def _ngrams_within(self, words: _Words, width: int = 0) -> _Indices:
        return self._indices([set(_grams(words, order)) for order in _ORDERS], width or len(words))

    def _ngrams_across(self, end: _Words, start: _Words) -> _Indices:
        """Those that span two sentences, in a column for each number of words from the first."""
        words = ("", "", "", *end)[-3:] + (*start, "", "", "")[:3]
        return self._indices([_grams(words[4 - n : 2 + n], n) for n in _ORDERS], 3)

    def _indices(self, rows: Iterable[Collection[str]], width: int) -> _Indices:
        indices = [[self._index.get(gram, 0) for gram in row] for row in rows]
        return np.array([row + [0] * (width - len(row)) for row in indices], np.intp)


class ConsensusRewriter:
    def __init__(self, counts: NgramCounts, options: Sequence[Sentence]) -> None:
        self._options, self._bleu = options, _ExpectedBleu(counts, options)
        self._meanings = list(map(_meaning, options))
        self._normal: dict[tuple[frozenset[str], frozenset[str]], list[int]] = {}
        for row, option in enumerate(options):
            if _is_normal(option):
                self._normal.setdefault((_named([option]), option.denies), []).append(row)
        self._paraphrases = lru_cache(50_000)(self._same_meaning)
        self._additions = lru_cache(50_000)(self._normal_additions)
        self._done = lru_cache(50_000)(self._reworded)

    def __call__(self, report: list[Sentence], findings: Collection[str]) -> list[Sentence]:
        return self._done(tuple(report), frozenset(findings))

    def _reworded(self, draft: tuple[Sentence, ...], findings: frozenset[str]) -> list[Sentence]:
        """Make the best edit that leaves the report coherent, until none raises its BLEU."""
        report = list(draft)
        while True:
            edits = sorted(self._better(report, findings), key=itemgetter(0), reverse=True)
            edited = ([*report[:at], *new, *report[at + 1 :]] for _, at, new in edits)
            coherent = (e for e in edited if not any(starmap(clash, combinations(e, 2))))
            if not (best := next(coherent, None)):
                return report
            report = best

    def _better(
        self, report: list[Sentence], findings: frozenset[str]
    ) -> Iterator[tuple[float, int, list[Sentence]]]:
        """Each edit that raises the BLEU: that BLEU, the place, and what is put there. A normal
        sentence may be added, replaced or left out, and a finding may be paraphrased."""
        least = self._bleu.of(report) + 1e-12
        normal = [at for at, sentence in enumerate(report) if _is_normal(sentence)]
        stated = [at for at, sentence in enumerate(report) if sentence.asserts]
        for at in [*normal, len(report), *stated]:
            before, after = report[:at], report[at + 1 :]
            if at in normal and (bleu := self._bleu.of(before + after)) > least:
                yield bleu, at, []
            if at in stated:
                rows = self._paraphrases(report[at])
            else:
                denied = frozenset[str]().union(*(sentence.denies for sentence in before + after))
                rows = self._additions(_named(before + after), denied, findings)
            bleus = self._bleu.with_options(before, rows, after).tolist() if len(rows) else []
            for bleu, row in zip(bleus, rows.tolist(), strict=True):
                if bleu > least:
                    yield bleu, at, [self._options[row]]

    def _same_meaning(self, sentence: Sentence) -> _Indices:
        meaning = _meaning(sentence)
        return np.flatnonzero([other == meaning for other in self._meanings])

    def _normal_additions(
        self, named: frozenset[str], denied: frozenset[str], findings: frozenset[str]
    ) -> _Indices:
        """The normal options that are true of the findings, and mostly new to the report."""
        rows = []
        for (names, denies), alike in self._normal.items():
            is_new = named.isdisjoint(names) and 2 * len(denies - denied) > len(denies)
            if is_new and findings.isdisjoint(denies):
                rows += alike
        return np.sort(rows)


@lru_cache(50_000)
def _words(sentence: Sentence) -> _Words:
    return tuple(tokenization.metric_tokens(" ".join(sentence.tokens)))


def _is_normal(sentence: Sentence) -> bool:
    return bool(sentence.denies) and not sentence.asserts


def _named(sentences: list[Sentence]) -> frozenset[str]:
    return frozenset(mention.label for sentence in sentences for mention in sentence.mentions)


def _meaning(sentence: Sentence) -> tuple[object, ...]:
    said = {(m.label, m.status, m.side, m.zone, m.severity) for m in sentence.mentions}
    return frozenset(said), sentence.denies
