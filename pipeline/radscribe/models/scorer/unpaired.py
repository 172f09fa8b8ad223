"""Text for a film that has labels and no report, as MedCLIP matches the two through the labels."""

from collections.abc import Sequence

import numpy as np

from radscribe.core.schemas import Row
from radscribe.models.pretraining.films import box_attributes
from radscribe.text.targets.findings import SIDES, LabelSet
from radscribe.text.targets.sentences import Sentence, SentenceReader


class UnpairedReports:
    def __init__(
        self, reports: Sequence[list[Sentence]], reader: SentenceReader, labels: LabelSet
    ) -> None:
        self._reports, self._reader, self._labels = reports, reader, labels
        self._banks: dict[frozenset[str], list[Sentence]] = {}
        for sentence in (one for report in reports for one in report):
            self._banks.setdefault(sentence.asserts, []).append(sentence)

    def draw(self, film: Row, rng: np.random.Generator) -> list[Sentence]:
        """A real sentence for each disease and its box's side, or a stock one, in a real report."""
        labels, sides = dict(film["labels"]), box_attributes([film], self._labels)[0, :, 1].tolist()
        diseases = zip(self._labels.diseases, sides, strict=True)
        findings = {disease: SIDES[side] for disease, side in diseases if labels.get(disease)}
        chosen = []
        for disease, side in findings.items():
            bank = self._banks.get(frozenset([disease]), [])
            fitting = [one for one in bank if all(m.side == side for m in one.mentions)]
            fitting = fitting or [self._reader.stock(disease, side)]
            chosen.append(fitting[rng.integers(len(fitting))])
        frame = self._reports[int(rng.integers(len(self._reports)))]
        rest = [one for one in frame if not one.asserts and one.denies.isdisjoint(findings)]
        return self._reader.arrange(chosen + rest)
