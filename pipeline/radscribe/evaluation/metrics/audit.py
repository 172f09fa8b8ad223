"""Pseudo-reports against the hidden reports: does the filter improve on the teacher's first choice?

The teacher's later candidates are less likely by design, so any filter that drops them looks good
beside a random one. The control is therefore each study's first candidate, unfiltered.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from radscribe.core import artifacts, schemas
from radscribe.evaluation.metrics import intervals
from radscribe.evaluation.metrics.accuracy import presence
from radscribe.evaluation.metrics.intervals import MIN_CASES, Array, Mask, estimate, ratio
from radscribe.evaluation.queries import connect
from radscribe.evaluation.studies import finding_names
from radscribe.evaluation.templating import sentence
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import whole_report

# This limit bounds the time and memory of a large run, and still gives intervals of about 0.01.
MAX_STUDIES = 20_000
_BANDS = 5

_PAIRS = """
    SELECT study_id, patient_id, medclip_score, kept, beam, findings
    FROM pairs JOIN audited USING (study_id) WHERE round = ? ORDER BY study_id, beam
"""


def audit_run(labeler: Labeler) -> dict[str, Any]:
    """An entry for each round that scored a study with a hidden report."""
    hidden, names = schemas.read_arrow(artifacts.HIDDEN), finding_names(labeler)
    rounds = []
    with connect(Path()) as db:
        sample = db.from_arrow(hidden).order("md5(study_id)").limit(MAX_STUDIES).to_arrow_table()
        db.register("audited", sample)
        truth = {s["study_id"]: labeler.label(whole_report(s)).found for s in sample.to_pylist()}
        for (number,) in db.sql("SELECT DISTINCT round FROM scored ORDER BY round").fetchall():
            if rows := db.execute(_PAIRS, [number]).fetchall():
                studies, patients, score, kept, beam, named = zip(*rows, strict=True)
                cases = presence((truth[study] for study in studies), names)
                drafted = presence(named, names)
                pairs = AuditedPairs(patients, names, drafted, cases, np.array(score))
                rounds.append({"round": number} | pairs.audit(np.array(kept), np.array(beam) == 0))
    return {"hidden_studies": len(hidden), "audited_studies": len(sample), "rounds": rounds}


@dataclass(frozen=True)
class AuditedPairs:
    """`drafted` and `cases` are [pairs, names]: the findings of the pair and its hidden report."""

    patients: Sequence[str]
    names: list[str]
    drafted: Array
    cases: Array
    score: Array

    @property
    def correctness(self) -> Array:
        """The F1 between each pair's findings and its hidden report's, and 1 if neither has any."""
        right, named = self.drafted * self.cases, self.drafted + self.cases
        return ratio(2 * right.sum(axis=1), named.sum(axis=1), undefined=1.0)

    def audit(self, kept: Mask, first: Mask) -> dict[str, Any]:
        gain, score = self._precision_gain(kept, first), self.score
        of_kept, of_dropped = (self._mean(self.correctness, among) for among in (kept, ~kept))
        edges = np.quantile(score[first], np.linspace(0, 1, _BANDS + 1)[1:-1])
        place = np.searchsorted(edges, score, side="right")
        bands = [first & (place == n) for n in np.unique(place[first])]
        return {
            "verdict": sentence("audit_verdict", gain),
            "precision_gain": gain,
            "first_candidate_precision_gain": self._precision_gain(kept & first, first),
            "first_choice": self._describe(first),
            "kept": self._describe(kept),
            "dropped": self._describe(~kept),
            "kept_minus_dropped": estimate(of_kept - of_dropped),
            "correlation": self._correlation(first),
            # Normal studies are easy for generator and scorer alike, which can make a correlation.
            "abnormal_correlation": self._correlation(first & self.cases.any(axis=1)),
            "score_bands": [
                {"low": float(score[band].min()), "high": float(score[band].max())}
                | self._describe(band)
                for band in bands
            ],
        }

    def _precision_gain(self, kept: Mask, first: Mask) -> dict[str, Any]:
        """Each finding's precision in the kept pairs, less its precision in the first candidates.

        The mean is over the findings that enough of both name. Keeping normal studies cannot
        raise it.
        """
        in_kept, in_first = self.drafted * kept[:, None], self.drafted * first[:, None]
        precision, control = self._mean(self.cases, in_kept), self._mean(self.cases, in_first)
        judged = np.flatnonzero(np.minimum(in_kept.sum(axis=0), in_first.sum(axis=0)) >= MIN_CASES)
        rows = [
            {
                "finding": self.names[i],
                "pairs": int(in_first[:, i].sum()),
                "kept": int(in_kept[:, i].sum()),
                "precision": float(control[0, i]),
                "kept_precision": float(precision[0, i]),
            }
            for i in judged
        ]
        gains = (precision - control)[:, judged]  # A resample may lack a finding.
        mean = ratio(np.nansum(gains, axis=1), np.isfinite(gains).sum(axis=1))
        return estimate(mean) | {"findings": rows}

    def _mean(self, values: Array, among: Array | Mask) -> Array:
        return intervals.resampled_ratio(values * among, among, self.patients)

    def _describe(self, chosen: Mask) -> dict[str, Any]:
        drafted, cases = self.drafted[chosen], self.cases[chosen]
        right, named = (drafted * cases).sum(), (drafted + cases).sum()

        def mean(values: Array) -> float | None:
            return float(values.mean()) if len(values) else None

        return {
            "pairs": int(chosen.sum()),
            "mean_score": mean(self.score[chosen]),
            "correctness": mean(self.correctness[chosen]),
            "precision": mean(cases[drafted > 0]),
            "f1_micro": float(ratio(2 * right, named, 0)) if chosen.any() else None,
            "abnormal_share": mean(drafted.max(axis=1)),
            "hidden_abnormal_share": mean(cases.max(axis=1)),
        }

    def _correlation(self, among: Mask) -> dict[str, Any]:
        """Spearman's rho. The ranks are those of the whole sample in every resample."""
        ranks = [pc.rank_quantile(x[among]).to_numpy() for x in (self.score, self.correctness)]
        if any(len(set(rank)) < 2 for rank in ranks):
            return {"value": None, "interval": None}

        def rho(weights: Array) -> Array:
            covariance = np.array([np.cov(ranks, aweights=drawn) for drawn in weights])
            return ratio(covariance[:, 0, 1], np.sqrt(covariance[:, 0, 0] * covariance[:, 1, 1]))

        return estimate(intervals.bootstrap(rho, [*compress(self.patients, among)]))
