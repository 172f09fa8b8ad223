"""How well probabilities rank studies, and how well they are calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtri, stdtrit
from scipy.stats import rankdata
from sklearn.metrics import average_precision_score, roc_auc_score

from radscribe.evaluation.metrics import intervals
from radscribe.evaluation.metrics.intervals import Estimate, Patients, by_patient
from radscribe.evaluation.metrics.tally import Array, Mask, ratio

BINS = 10


@dataclass(frozen=True)
class Auc:
    value: float
    influence: Array
    """How far each study moves the AUC (DeLong et al., 1988)."""
    size: float
    """The number of trials whose share is as uncertain, by Newcombe's (2006) variance."""

    @classmethod
    def of(cls, scores: Array, ill: Mask, patients: Patients) -> Self | None:
        """A study whose score is NaN is left out. None unless both kinds of study remain."""
        scored = ~np.isnan(scores)
        groups = cases, others = scored & ill, scored & ~ill
        m, n = (int(np.count_nonzero(by_patient(group, patients))) for group in groups)
        if not (m and n):
            return None
        auc = float(roc_auc_score(ill[scored], scores[scored]))
        ranks, influence = np.zeros((2, len(scores)))
        ranks[scored] = rankdata(scores[scored])
        for group, rest, count, sign in ((cases, others, m, 1), (others, cases, n, -1)):
            share_below = (ranks[group] - rankdata(scores[group])) / rest.sum()
            # Student's t widens what is estimated from few patients.
            degrees = max(count - 1, 2)
            widening = stdtrit(degrees, 0.975) / ndtri(0.975) * np.sqrt(1 + 1 / degrees)
            influence[group] = sign * widening * (share_below - share_below.mean()) / group.sum()
        spread = (1 - auc) / (2 - auc) + auc / (1 + auc)
        return cls(auc, influence, m * n / (1 + ((m + n) / 2 - 1) * spread))

    @classmethod
    def mean(cls, aucs: Sequence[Self]) -> Self | None:
        if not aucs:
            return None
        value, influence = np.mean([a.value for a in aucs]), np.mean([a.influence for a in aucs], 0)
        return cls(float(value), influence, len(aucs) ** 2 / sum(1 / auc.size for auc in aucs))


def auc_estimate(auc: Auc | None, patients: Patients) -> Estimate:
    """The variance is the larger of Newcombe's and of DeLong's, summed by patient."""
    if auc is None:
        return {"value": None, "interval": None}
    variance = np.square(by_patient(auc.influence, patients)).sum()
    return intervals.exact(auc.value, auc.size, variance)


def auc_samples(auc: Auc | None, patients: Patients) -> Array:
    """The AUC in each resample, to first order, for a paired difference."""
    if auc is None:
        return np.full(intervals.RESAMPLES + 1, np.nan)
    return auc.value + intervals.bootstrap(lambda drawn: (drawn - 1) @ auc.influence, patients)


def average_precision(scores: Array, ill: Mask, patients: Patients) -> Estimate:
    """Of [studies, findings], pooled. The interval is binomial in the cases (Boyd et al., 2013)."""
    scored = ~np.isnan(scores)
    if not (cases := np.count_nonzero(by_patient((scored & ill).sum(axis=1), patients))):
        return {"value": None, "interval": None}
    return intervals.exact(average_precision_score(ill[scored], scores[scored]), int(cases))


def bins(probability: Array) -> Mask:
    """[studies, bins]: which of the bins of equal width each probability is in."""
    return np.eye(BINS, dtype=bool)[np.minimum(probability * BINS, BINS - 1).astype(int)]


def calibration_error(probability: Array, outcome: Mask, weights: Array) -> Array:
    """The expected calibration error under each row of `weights` [samples, studies]."""
    gaps = weights @ (bins(probability) * (probability - outcome)[:, None])
    return ratio(abs(gaps).sum(axis=1), weights.sum(axis=1))
