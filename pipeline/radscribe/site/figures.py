"""Each finding's diagnostic accuracy, with intervals from resampling patients.

A study without a report counts as one whose findings are all left open, so that refusing hard
films cannot raise the sensitivity of stating. AUC and calibration need a probability, and skip it.
"""

from collections.abc import Sequence
from itertools import compress
from statistics import fmean
from typing import Any

import numpy as np

from radscribe.evaluation.metrics.bootstrap import bootstrap, interval, share
from radscribe.evaluation.metrics.probabilities import calibration_error, weighted_auc
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, plain, ratio
from radscribe.site.studies import SiteStudy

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
    patients = [study.patient_id for study in known]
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
    hits, among = np.transpose([*shares.values()], (1, 2, 0))
    samples = dict(zip(shares, share(hits, among, patients).T, strict=True))
    has = ~np.isnan(probability)

    def of_probabilities(weights: Array) -> Array:
        p, truth, drawn = probability[has], ill[has], weights[:, has]
        auc, error = weighted_auc(p, truth, drawn), calibration_error(p, truth, drawn)
        return np.column_stack([auc, ratio(drawn @ p, drawn.sum(axis=1)), error])

    keys = ("auc", "mean_probability", "calibration_error")
    samples.update(zip(keys, bootstrap(of_probabilities, patients).T, strict=True))
    intervals = {key: interval(values) for key, values in samples.items()}
    for key, (_, of) in shares.items():
        # Every resample of a share of none or all is the same, so take Clopper and Pearson's.
        if (value := samples[key][0]) in (0, 1):
            bound = _TAIL ** (1 / len({*compress(patients, of)}))
            intervals[key] = [bound, 1.0] if value else [0.0, 1 - bound]
    return {
        "finding": name,
        "studies": len(known),
        "cases": int(ill.sum()),
        "too_few": min(len({*compress(patients, of)}) for of in (ill, ~ill)) < MIN_CASES,
        "cases_with_side": int(placed.sum()),
        "sides_named": int((placed & named).sum()),
        **{key: plain(values[0]) for key, values in samples.items()},
        "intervals": intervals,
    }
