"""Percentile intervals from resampling patients, whose studies are not independent."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.metrics.tally import Array, Tally, plain

RESAMPLES = 1000
_AT_ONCE = 100


def resampled(tally: Tally, patients: Sequence[str]) -> Tally:
    """Sums over all rows in sample 0, and over a resample of the patients in each later one.

    The same patients always give the same resamples, so two systems' scores can be subtracted
    sample by sample for a paired interval.
    """
    sums: dict[str, list[Array]] = {name: [] for name in tally}
    for weights in resample_weights(patients):
        for name, counts in tally.items():
            whole = len(weights) == 1
            sums[name].append(counts.sum(axis=0, keepdims=True) if whole else weights @ counts)
    return {name: np.concatenate(parts) for name, parts in sums.items()}


def resample_weights(patients: Sequence[str]) -> Iterator[Array]:
    """How often each row is drawn, in blocks [samples, rows]. The first block is the one sample
    that has every row once."""
    names, patient_of = np.unique(np.array(patients), return_inverse=True)
    yield np.ones((1, len(patients)))
    for draws in np.split(_draws(len(names)), RESAMPLES // _AT_ONCE):
        yield draws[:, patient_of].astype(float)


@lru_cache(2)
def _draws(patients: int) -> NDArray[np.uint8]:
    """[resamples, patients]: how often each patient is drawn. Every system and metric asks."""
    random = np.random.default_rng(0)
    return random.multinomial(patients, np.full(patients, 1 / patients), RESAMPLES).astype(np.uint8)


def interval(samples: Array) -> list[float] | None:
    """The central 95% of the resamples in which the score is defined."""
    defined = samples[1:][~np.isnan(samples[1:])]
    if not len(defined):
        return None
    # Rounding hides the order of additions, so that an exact tie stays a tie.
    return [round(float(end), 6) + 0.0 for end in np.percentile(defined, [2.5, 97.5])]


def estimate(samples: Array) -> dict[str, Any]:
    return {"value": plain(samples[0]), "interval": interval(samples)}
