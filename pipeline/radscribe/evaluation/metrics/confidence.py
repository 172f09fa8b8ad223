"""Whether a draft's `confidence` tells how likely its findings are to be all right."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from radscribe.evaluation.metrics import intervals
from radscribe.evaluation.metrics.intervals import Array, Mask, bootstrap, estimate, proportion
from radscribe.evaluation.metrics.ranking import BINS, bins, calibration_error
from radscribe.evaluation.studies import ScoredStudy

SENSITIVITIES = (0.95, 0.99)
_COVERAGES = np.arange(1, 21) / 20
_QUARTER = _COVERAGES.tolist().index(0.25)
_ROUNDING = 1e-9


def confidence_report(studies: Sequence[ScoredStudy]) -> dict[str, Any] | None:
    """None if a draft has no confidence."""
    confidence = np.array([study.confidence for study in studies], float)
    if np.isnan(confidence).any():
        return None
    patients, everyone = [study.patient_id for study in studies], np.ones(len(studies), bool)
    flags = [(study.all_right, study.is_abnormal, bool(study.findings)) for study in studies]
    right, abnormal, has_finding = np.array(flags).T
    accuracy = bootstrap(partial(_share_by_coverage, confidence, right), patients)
    with_a_finding = bootstrap(partial(_share_by_coverage, confidence, has_finding), patients)

    def among_surest(curves: Array, step: int) -> intervals.Estimate:
        shares = curves[:, step].clip(0, 1)
        return intervals.exact(shares[0], _COVERAGES[step] * len(studies), shares.var())

    return {
        "all_right": proportion(right, everyone, patients),
        "always_normal": proportion(~abnormal, everyone, patients),
        "all_right_with_a_finding": proportion(right & has_finding, has_finding, patients),
        "most_confident_quarter": among_surest(accuracy, _QUARTER),
        "quarter_with_a_finding": among_surest(with_a_finding, _QUARTER),
        "quarter_minus_all": estimate(accuracy[:, _QUARTER] - accuracy[:, -1]),
        "calibration_error": calibration_error(confidence, right, patients),
        "reliability": [
            {
                "low": i / BINS,
                "high": (i + 1) / BINS,
                "studies": int(in_bin.sum()),
                "mean_confidence": float(confidence[in_bin].mean()),
                "all_right": proportion(right & in_bin, in_bin, patients),
                "too_few": bool(in_bin.sum() < intervals.MIN_CASES),
            }
            for i, in_bin in enumerate(bins(confidence).T)
            if in_bin.any()
        ],
        "risk_coverage": [
            {"coverage": float(coverage), "risk": among_surest(1 - accuracy, step)}
            for step, coverage in enumerate(_COVERAGES)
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
        **estimate(intervals.ratio(normal, total)),
        "min_confidence": float(-negated_levels[int(levels[0]) - 1]) if levels[0] else None,
        "normal_studies": int(total[0]),
        "normal_set_aside": int(normal[0]),
        "abnormal_studies": int(abnormal.sum()),
        "abnormal_set_aside": int(missed[0]),
        # With fewer, one missed study is already more than this sensitivity allows.
        "too_few": bool((1 - sensitivity) * abnormal.sum() + _ROUNDING < 1),
    }
