"""New reports made of real sentences, so that findings and not images determine the text."""

from collections.abc import Iterable

import numpy as np

from radscribe.text.targets.sentences import Sentence, SentenceReader

_MAX_FINDING_SENTENCES = 3


class Recombiner:
    def __init__(self, reports: Iterable[list[Sentence]], reader: SentenceReader) -> None:
        self._reports, self._reader = list(reports), reader
        by_disease: dict[str, list[Sentence]] = {}
        for report in self._reports:
            for sentence in report:
                for disease in sorted(sentence.asserts):
                    by_disease.setdefault(disease, []).append(sentence)
        self._banks = list(by_disease.values())
        # The square root gives a rare disease more practice than its share, but not an equal one.
        weights = np.sqrt([len(bank) for bank in self._banks])
        self._chances = weights / max(weights.sum(), 1)

    def draw(self, rng: np.random.Generator) -> list[Sentence]:
        """A real report's sentences that name no finding, beside findings from other reports."""
        frame = self._reports[rng.integers(len(self._reports))]
        chosen: list[Sentence] = []
        asserted: frozenset[str] = frozenset()
        for _ in range(rng.integers(1, _MAX_FINDING_SENTENCES + 1) if self._banks else 0):
            bank = self._banks[rng.choice(len(self._banks), p=self._chances)]
            new = bank[rng.integers(len(bank))]
            clashes = any(new.asserts & old.denies for old in chosen)
            if not clashes and asserted.isdisjoint(new.asserts | new.denies):
                chosen.append(new)
                asserted |= new.asserts
        rest = [one for one in frame if not one.asserts and asserted.isdisjoint(one.denies)]
        return self._reader.arrange(chosen + rest)
