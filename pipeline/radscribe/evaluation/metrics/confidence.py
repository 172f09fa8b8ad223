"""Whether a draft's `confidence` tells how likely its findings are to be all right."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from radscribe.evaluation.metrics.bootstrap import bootstrap, estimate, share
from radscribe.evaluation.metrics.findings import all_right, is_abnormal
from radscribe.evaluation.metrics.probabilities import BINS, bins, calibration_error
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, Mask, Tally, ratio

SENSITIVITIES = (0.95, 0.99)
_COVERAGES = np.arange(1, 21) / 20
_QUARTER = _COVERAGES.tolist().index(0.25)
_ROUNDING = 1e-9


def confidence_report(
    confidences: Sequence[float | None], tally: Tally, patients: Sequence[str]
) -> dict[str, Any] | None:
    """`tally` is the drafts' `finding_tally`. The result is None if a draft has no confidence."""
    confidence = np.array(confidences, float)
    if np.isnan(confidence).any():
        return None
    right, abnormal, has_finding = all_right(tally), is_abnormal(tally), tally["abnormal"] > 0
    accuracy = bootstrap(partial(_share_by_coverage, confidence, right), patients)
    with_a_finding = bootstrap(partial(_share_by_coverage, confidence, has_finding), patients)
    error = bootstrap(partial(calibration_error, confidence, right), patients)
    overall, quarter = accuracy[:, -1], accuracy[:, _QUARTER]
    return {
        "all_right": estimate(overall),
        "always_normal": estimate(share(~abnormal, tally["studies"], patients)),
        "all_right_with_a_finding": estimate(share(right, has_finding, patients)),
        "most_confident_quarter": estimate(quarter),
        "quarter_with_a_finding": estimate(with_a_finding[:, _QUARTER]),
        "quarter_minus_all": estimate(quarter - overall),
        "calibration_error": estimate(error),
        "reliability": [
            {
                "low": i / BINS,
                "high": (i + 1) / BINS,
                "studies": int(in_bin.sum()),
                "mean_confidence": float(confidence[in_bin].mean()),
                "all_right": estimate(share(right, in_bin, patients)),
                "too_few": bool(in_bin.sum() < MIN_CASES),
            }
            for i, in_bin in enumerate(bins(confidence).T)
            if in_bin.any()
        ],
        "risk_coverage": [
            {"coverage": float(coverage), "risk": estimate(1 - column)}
            for coverage, column in zip(_COVERAGES, accuracy.T, strict=True)
        ],
        "set_aside": [
            _set_aside(confidence, ~has_finding, abnormal, sensitivity, patients)
            for sensitivity in SENSITIVITIES
            if abnormal.any() and not abnormal.all()
        ],
    }


def _share_by_coverage(confidence: Array, flags: Mask, weights: Array) -> Array:
    """[samples, coverages]: the share of the most confident drafts that are flagged.

    Drafts that tie at the boundary count in proportion, so the order of the rows does not matter.
    """
    rank = np.unique(-confidence, return_inverse=True)[1] + 1
    curves = []
    for drawn in weights:
        drafts, flagged = (np.bincount(rank, w).cumsum() for w in (drawn, drawn * flags))
        covered = _COVERAGES * drafts[-1]
        curves.append(np.interp(covered, drafts, flagged) / covered)
    return np.array(curves)


def _set_aside(
    confidence: Array, eligible: Mask, abnormal: Mask, sensitivity: float, patients: Sequence[str]
) -> dict[str, Any]:
    """Triage: eligible drafts are set aside, the most confident first, for as long as enough of
    the abnormal studies remain to be read. Each resample finds its own threshold."""
    negated_levels, rank = np.unique(-confidence[eligible], return_inverse=True)

    def operating_point(drawn: Array) -> tuple[float, ...]:
        """How many levels of confidence go, and with them how many normal and abnormal studies."""
        normal, missed = (
            np.bincount(rank + 1, (drawn * group)[eligible], minlength=1).cumsum()
            for group in (~abnormal, abnormal)
        )
        allowed = (1 - sensitivity) * (drawn @ abnormal) + _ROUNDING
        # Stop at the last level that adds a normal study, since going on only misses more.
        levels = int(normal[missed <= allowed].argmax())
        return levels, normal[levels], missed[levels], float(drawn @ ~abnormal)

    points = bootstrap(lambda weights: np.array([*map(operating_point, weights)]), patients)
    levels, normal, missed, total = points.T
    return {
        "sensitivity": sensitivity,
        **estimate(ratio(normal, total)),
        "min_confidence": float(-negated_levels[int(levels[0]) - 1]) if levels[0] else None,
        "normal_studies": int(total[0]),
        "normal_set_aside": int(normal[0]),
        "abnormal_studies": int(abnormal.sum()),
        "abnormal_set_aside": int(missed[0]),
        # With fewer, one missed study is already more than this sensitivity allows.
        "too_few": bool((1 - sensitivity) * abnormal.sum() + _ROUNDING < 1),
    }
