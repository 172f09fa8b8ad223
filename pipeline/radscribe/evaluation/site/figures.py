"""Each finding's diagnostic accuracy, with intervals from resampling patients.

A study without a report counts as one whose findings are all left open, so that refusing hard
films cannot raise the sensitivity of stating. AUC and calibration need a probability, and skip it.
"""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.metrics.bootstrap import interval, resample_weights
from radscribe.evaluation.metrics.classifier import weighted_auc
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, plain, ratio
from radscribe.evaluation.site.studies import SiteStudy

_BINS = 10
_TAIL = 0.025


def figures(studies: Sequence[SiteStudy]) -> dict[str, Any]:
    """`findings` has a row for each finding that some study is labelled for, commonest first."""
    names = sorted({name for study in studies for name in study.labels})
    rows = sorted((_finding(name, studies) for name in names), key=lambda row: -row["cases"])
    judged = [row["auc"] for row in rows if not row["too_few"] and row["auc"] is not None]
    return {
        "studies": len(studies),
        "patients": len({study.patient_id for study in studies}),
        "with_reference": sum(bool(study.labels) for study in studies),
        "no_report_share": fmean(study.report is None for study in studies),
        "mean_auc": fmean(judged) if judged else None,
        "findings": rows,
    }


def _finding(name: str, studies: Sequence[SiteStudy]) -> dict[str, Any]:
    known = [study for study in studies if name in study.labels]
    patients = np.array([study.patient_id for study in known])
    ill = np.array([study.labels[name] for study in known])
    stated = np.array([name in study.findings for study in known])
    ruled_out = np.array([name in study.ruled_out for study in known])
    probability = np.array([study.probabilities.get(name, np.nan) for study in known])
    placed = np.array([name in study.sides for study in known])
    named = np.array([name in study.stated_sides for study in known])
    same_side = np.array([one.sides.get(name) == one.stated_sides.get(name) for one in known])
    # Each share is of the studies in its second mask.
    shares = {
        "sensitivity": (stated, ill),
        "specificity": (~stated, ~ill),
        "ppv": (ill, stated),
        "npv": (~ill, ~stated),
        "rule_out_sensitivity": (~ruled_out, ill),
        "rule_out_specificity": (ruled_out, ~ill),
        "rule_out_ppv": (ill, ~ruled_out),
        "rule_out_npv": (~ill, ruled_out),
        "side_named_share": (named, placed),
        "named_side_accuracy": (same_side, placed & named),
    }
    blocks = [
        {key: ratio(w @ (hit & of), w @ of, np.nan) for key, (hit, of) in shares.items()}
        | _of_probabilities(w, probability, ill)
        for w in resample_weights(patients.tolist())
    ]
    samples = {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}
    intervals = {key: interval(values) for key, values in samples.items()}
    for key, (_, of) in shares.items():
        # Every resample of a share of none or all is the same, so take Clopper and Pearson's.
        if (share := samples[key][0]) in (0, 1):
            bound = _TAIL ** (1 / len(set(patients[of])))
            intervals[key] = [bound, 1.0] if share else [0.0, 1 - bound]
    return {
        "finding": name,
        "studies": len(known),
        "cases": int(ill.sum()),
        "too_few": min(len(set(patients[ill])), len(set(patients[~ill]))) < MIN_CASES,
        "cases_with_side": int(placed.sum()),
        "sides_named": int((placed & named).sum()),
        **{key: plain(values[0]) for key, values in samples.items()},
        "intervals": intervals,
    }


def _of_probabilities(
    weights: Array, probability: Array, ill: NDArray[np.bool_]
) -> dict[str, Array]:
    """For each row of `weights`: AUC, the mean probability, and the expected calibration error."""
    order = np.argsort(probability)[: np.count_nonzero(~np.isnan(probability))]
    weights, probability, ill = weights[:, order], probability[order], ill[order]
    bins = np.minimum(probability * _BINS // 1, _BINS - 1)
    starts = np.unique(bins, return_index=True)[1]
    gaps = np.add.reduceat(weights * (probability - ill), starts, axis=1)
    return {
        "auc": weighted_auc(probability, ill, weights),
        "mean_probability": ratio(weights @ probability, weights.sum(1), np.nan),
        "calibration_error": ratio(abs(gaps).sum(1), weights.sum(1), np.nan),
    }
