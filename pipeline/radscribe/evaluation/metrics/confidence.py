"""Whether a draft's `confidence` tells how likely its findings are to be all right."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from radscribe.evaluation.metrics.bootstrap import estimate, interval, resample_weights, resampled
from radscribe.evaluation.metrics.findings import all_right, is_abnormal
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, Tally, ratio

SENSITIVITIES = (0.95, 0.99)
_BINS = 10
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
    right, has_finding = all_right(tally), tally["abnormal"]
    accuracy = _share_by_coverage(confidence, right, patients)
    overall, quarter = accuracy[:, -1], accuracy[:, _QUARTER]
    counts: Tally = {"normal": (1 - is_abnormal(tally)).astype(float), "right": right * has_finding}
    sums = resampled(counts | {key: tally[key] for key in ("studies", "abnormal")}, patients)
    return {
        "all_right": estimate(overall),
        "always_normal": estimate(sums["normal"] / sums["studies"]),
        "all_right_with_a_finding": estimate(ratio(sums["right"], sums["abnormal"], np.nan)),
        "most_confident_quarter": estimate(quarter),
        "quarter_with_a_finding": estimate(
            _share_by_coverage(confidence, has_finding, patients)[:, _QUARTER]
        ),
        "quarter_minus_all": estimate(quarter - overall),
        **_calibration(confidence, right, patients),
        "risk_coverage": [
            {"coverage": float(coverage), "risk": estimate(1 - column)}
            for coverage, column in zip(_COVERAGES, accuracy.T, strict=True)
        ],
        "set_aside": _set_aside(confidence, tally, patients),
    }


def _share_by_coverage(confidence: Array, flags: Array, patients: Sequence[str]) -> Array:
    """[samples, coverages]: the share of the most confident drafts whose flag is 1.

    Drafts that tie at the boundary count in proportion, so the order of the rows does not matter.
    """
    rank = np.unique(-confidence, return_inverse=True)[1] + 1

    def curve(weights: Array) -> Array:
        drafts, flagged = (np.bincount(rank, w).cumsum() for w in (weights, weights * flags))
        covered = _COVERAGES * drafts[-1]
        return np.asarray(np.interp(covered, drafts, flagged) / covered, float)

    return np.array([curve(row) for block in resample_weights(patients) for row in block])


def _calibration(confidence: Array, right: Array, patients: Sequence[str]) -> dict[str, Any]:
    """The expected calibration error over bins of equal width, and the bins that hold a draft."""
    member = np.eye(_BINS)[np.minimum(confidence * _BINS, _BINS - 1).astype(int)]
    counts = {"studies": member, "right": member * right[:, None]}
    sums = resampled(counts | {"confidence": member * confidence[:, None]}, patients)
    error = np.abs(sums["right"] - sums["confidence"]).sum(axis=1) / sums["studies"].sum(axis=1)
    observed = ratio(sums["right"], sums["studies"], np.nan)
    return {
        "calibration_error": estimate(error),
        "reliability": [
            {
                "low": i / _BINS,
                "high": (i + 1) / _BINS,
                "studies": int(studies),
                "mean_confidence": float(sums["confidence"][0, i] / studies),
                "all_right": estimate(observed[:, i]),
                "too_few": bool(studies < MIN_CASES),
            }
            for i, studies in enumerate(sums["studies"][0])
            if studies
        ],
    }


def _set_aside(confidence: Array, tally: Tally, patients: Sequence[str]) -> list[dict[str, Any]]:
    """Triage: drafts without a finding are set aside, the most confident first, for as long as
    enough of the abnormal studies remain to be read. Each resample finds its own threshold."""
    abnormal = is_abnormal(tally)
    if abnormal.all() or not abnormal.any():
        return []
    eligible = ~tally["drafted"].any(axis=1)
    negated_levels, rank = np.unique(-confidence[eligible], return_inverse=True)

    def operating_point(weights: Array, sensitivity: float) -> tuple[float, ...]:
        """How many levels of confidence go, and with them how many normal and abnormal studies."""
        normal, missed = (
            np.bincount(rank + 1, (weights * group)[eligible], minlength=1).cumsum()
            for group in (~abnormal, abnormal)
        )
        allowed = (1 - sensitivity) * (weights @ abnormal) + _ROUNDING
        # Stop at the last level that adds a normal study, since going on only misses more.
        levels = int(normal[missed <= allowed].argmax())
        return levels, normal[levels], missed[levels], float(weights @ ~abnormal)

    rows = []
    for sensitivity in SENSITIVITIES:
        samples = (row for block in resample_weights(patients) for row in block)
        levels, normal, missed, total = np.array(
            [operating_point(weights, sensitivity) for weights in samples]
        ).T
        share = ratio(normal, total, np.nan)
        rows.append(
            {
                "sensitivity": sensitivity,
                "value": float(share[0]),
                "interval": interval(share),
                "min_confidence": float(-negated_levels[int(levels[0]) - 1]) if levels[0] else None,
                "normal_studies": int(total[0]),
                "normal_set_aside": int(normal[0]),
                "abnormal_studies": int(abnormal.sum()),
                "abnormal_set_aside": int(missed[0]),
                # With fewer, one missed study is already more than this sensitivity allows.
                "too_few": bool((1 - sensitivity) * abnormal.sum() + _ROUNDING < 1),
            }
        )
    return rows
