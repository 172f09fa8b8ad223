"""Percentile intervals from resampling patients, whose studies are not independent.

Sample 0 has every study once, and each later one is a resample. The same patients always give the
same resamples, so two systems' scores can be subtracted sample by sample for a paired interval.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.metrics.tally import Array, Tally, plain, ratio

RESAMPLES = 1000
_AT_ONCE = 100


def bootstrap(statistic: Callable[[Array], Array], patients: Sequence[str]) -> Array:
    """`statistic` is given how often each study is drawn, in blocks of [samples, studies]."""
    return np.concatenate([statistic(weights) for weights in _weights(patients)])


def resampled(tally: Tally, patients: Sequence[str]) -> Tally:
    """The sums in each sample."""
    blocks = [{key: weights @ tally[key] for key in tally} for weights in _weights(patients)]
    return {key: np.concatenate([block[key] for block in blocks]) for key in tally}


def share(values: NDArray[Any], among: NDArray[Any], patients: Sequence[str]) -> Array:
    """In each sample, the mean of `values` over the studies that `among` marks, or else NaN."""
    return bootstrap(lambda weights: ratio(weights @ (values * among), weights @ among), patients)


def interval(samples: Array) -> list[float] | None:
    """The central 95% of the resamples in which the score is defined."""
    defined = samples[1:][~np.isnan(samples[1:])]
    if not len(defined):
        return None
    # Rounding hides the order of additions, so that an exact tie stays a tie.
    return [round(float(end), 6) + 0.0 for end in np.percentile(defined, [2.5, 97.5])]


def estimate(samples: Array) -> dict[str, Any]:
    return {"value": plain(samples[0]), "interval": interval(samples)}


def _weights(patients: Sequence[str]) -> Iterator[Array]:
    names, patient_of = np.unique(np.array(patients), return_inverse=True)
    yield np.ones((1, len(patients)))
    for draws in np.split(_draws(len(names)), RESAMPLES // _AT_ONCE):
        yield draws[:, patient_of].astype(float)


@lru_cache(2)
def _draws(patients: int) -> NDArray[np.uint8]:
    """[resamples, patients]: how often each patient is drawn. Every system and metric asks."""
    random = np.random.default_rng(0)
    return random.multinomial(patients, np.full(patients, 1 / patients), RESAMPLES).astype(np.uint8)
