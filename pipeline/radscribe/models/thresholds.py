"""A finding's two thresholds: it is stated above one, and ruled out below the other."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

SENSITIVITY = 0.95
"""The share of a finding's cases that must not be ruled out."""


@dataclass(frozen=True)
class Thresholds:
    state: float | None
    """None for a finding that is not assessed."""
    rule_out: float | None
    """None where too few cases were seen, so that the finding is never ruled out."""


def cases_needed(sensitivity: float = SENSITIVITY) -> int:
    return math.ceil(round(sensitivity / (1 - sensitivity), 6))


def rule_out_threshold(of_cases: ArrayLike, sensitivity: float = SENSITIVITY) -> float | None:
    """From the probabilities of cases that the model did not train on; None if they are too few.

    A new case falls below the k-th lowest of n with a chance of k / (n + 1), as in split
    conformal prediction.
    """
    ranked = np.sort(of_cases)
    rank = math.floor(round((len(ranked) + 1) * (1 - sensitivity), 6))
    return float(ranked[rank - 1]) if rank else None
