"""Per-study counts from which every score of a set of studies follows by addition.

A score is a function of summed counts. So one function gives the score of the test set, from one
row of sums, and of a thousand bootstrap samples, from a thousand rows.
"""

import numpy as np
from numpy.typing import NDArray

# With fewer cases than this, one study moves a finding's recall by more than 0.1.
MIN_CASES = 10

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

# Named counts. The first axis is the study before summing, and the sample of studies after it.
Tally = dict[str, Array]


def total(tally: Tally) -> Tally:
    """The sums over all studies, as a single sample."""
    return {name: counts.sum(axis=0, keepdims=True) for name, counts in tally.items()}


def ratio(part: Array, whole: Array, undefined: float = np.nan) -> Array:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), undefined)


def defined_mean(rows: Array) -> Array:
    """Each row's mean over the values that are not NaN, since a resample may lack a finding."""
    return ratio(np.nansum(rows, axis=1), np.isfinite(rows).sum(axis=1))


def plain(value: float) -> float | None:
    """A number for JSON, which has no NaN."""
    return None if np.isnan(value) else float(value)
