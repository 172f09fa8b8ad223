"""95% intervals that count patients, whose studies are not independent.

A figure between 0 and 1 gets Clopper and Pearson's exact interval at an effective sample size
(Korn and Graubard, 1998), because resampling is too sure of it where cases are few.

Any other figure gets a percentile bootstrap. Sample 0 has every study once, and each later one is a
resample of patients. The same patients always give the same resamples, so two systems' scores can
be subtracted sample by sample for a paired interval.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

# With fewer cases than this, one study moves a finding's recall by more than 0.1.
MIN_CASES = 10
RESAMPLES = 1000
_BLOCKS = 10

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]
Patients = Sequence[str] | NDArray[Any]
Estimate = dict[str, Any]
"""`value` and `interval`, each None where it is undefined."""


def ratio(part: Array, whole: Array, undefined: float = np.nan) -> Array:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), undefined)


def exact(value: float, size: float, variance: float = 0) -> Estimate:
    """A share of `size` independent trials, or of fewer if its `variance` is that of fewer."""
    if variance > 0 and 0 < value < 1:
        size = min(size, value * (1 - value) / variance)
    hits, misses = value * size, (1 - value) * size
    low = betaincinv(hits, misses + 1, 0.025) if hits > 0 else 0
    high = betaincinv(hits + 1, misses, 0.975) if misses > 0 else 1
    return _rounded(value, [low, high])


def proportion(part: NDArray[Any], whole: NDArray[Any], patients: Patients) -> Estimate:
    """The sum of each study's `part` over that of its `whole`."""
    hits, trials = by_patient(part, patients), by_patient(whole, patients)
    if not (total := trials.sum()):
        return {"value": None, "interval": None}
    value = hits.sum() / total
    low, high = exact(value, total, np.square(hits - value * trials).sum() / total**2)["interval"]
    # A few misses cannot show how alike a patient's trials are. So no share is surer than a
    # perfect one would be if they were all alike, which is at Kish's effective size.
    surest = exact(1, total**2 / (trials @ trials))["interval"][0]
    return _rounded(value, [min(low, surest), max(high, 1 - surest)])


def f1_estimate(right: Array, either: Array, patients: Patients) -> Estimate:
    """F1 is 2J / (1 + J), where J is the share of `right` among all calls and cases."""
    ends = proportion(right, either, patients)["interval"] or ()
    f1 = ratio(2 * right.sum(), (either + right).sum())
    return _rounded(float(f1), [2 * jaccard / (1 + jaccard) for jaccard in ends])


def by_patient(counts: NDArray[Any], patients: Patients) -> Array:
    return np.asarray(np.bincount(np.unique(patients, return_inverse=True)[1], counts), float)


def bootstrap(statistic: Callable[[Array], Array], patients: Patients) -> Array:
    """`statistic` is given how often each study is drawn, in blocks of [samples, studies]."""
    names, patient_of = np.unique(patients, return_inverse=True)
    blocks = [np.ones((1, len(names)), np.uint8), *np.split(_draws(len(names)), _BLOCKS)]
    return np.concatenate([statistic(draws[:, patient_of].astype(float)) for draws in blocks])


def resampled(counts: NDArray[Any], patients: Patients) -> Array:
    """In each sample, the sum of the studies' `counts`."""
    return bootstrap(lambda weights: weights @ counts, patients)


def resampled_ratio(part: NDArray[Any], whole: NDArray[Any], patients: Patients) -> Array:
    return bootstrap(lambda weights: ratio(weights @ part, weights @ whole), patients)


def estimate(samples: Array) -> Estimate:
    """The interval is the central 95% of the resamples in which the score is defined."""
    defined = samples[1:][~np.isnan(samples[1:])]
    return _rounded(samples[0], [*np.percentile(defined, [2.5, 97.5])] if len(defined) else [])


def flattened(estimates: dict[str, Estimate]) -> dict[str, Any]:
    """Each value under its own key, and the intervals together under `intervals`."""
    values = {key: figure["value"] for key, figure in estimates.items()}
    return values | {"intervals": {key: figure["interval"] for key, figure in estimates.items()}}


def _rounded(value: float, ends: Sequence[float]) -> Estimate:
    """JSON has no NaN. Rounding hides the order of additions, so that a tie stays a tie."""
    if np.isnan(value):
        return {"value": None, "interval": None}
    return {"value": float(value), "interval": [round(float(end), 6) + 0.0 for end in ends] or None}


@lru_cache(2)
def _draws(patients: int) -> NDArray[np.uint8]:
    """[resamples, patients]: how often each patient is drawn. Every system and metric asks."""
    random = np.random.default_rng(0)
    return random.multinomial(patients, np.full(patients, 1 / patients), RESAMPLES).astype(np.uint8)
