"""Pseudo-reports against the hidden reports: does the filter improve on the teacher's first choice?

The teacher's later candidates are less likely by design, so any filter that drops them looks good
beside a random one. The control is therefore each study's first candidate, unfiltered.
"""

from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.stats import rankdata

from radscribe.core import artifacts, schemas
from radscribe.evaluation.formats import points, with_interval
from radscribe.evaluation.metrics.bootstrap import estimate, resample_weights, resampled
from radscribe.evaluation.metrics.findings import f1_micro, finding_names
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, Tally, plain, ratio
from radscribe.evaluation.queries import connect
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import whole_report

# This limit bounds the time and memory of a large run, and still gives intervals of about 0.01.
MAX_STUDIES = 20_000
_BANDS = 5

Mask = NDArray[np.bool_]

_PAIRS = """
    SELECT patient_id, medclip_score, kept, beam, findings, actual
    FROM pairs JOIN truth USING (study_id) WHERE round = ? ORDER BY study_id, beam
"""
_TRUTH = pa.schema(
    {"study_id": pa.string(), "patient_id": pa.string(), "actual": pa.list_(pa.string())}
)


def audit_run(workspace: Path, labeler: Labeler) -> dict[str, Any]:
    """An entry for each round that scored a study with a hidden report."""
    hidden, names = schemas.read_arrow(workspace / artifacts.HIDDEN), finding_names(labeler)

    def presence(lists: Sequence[list[str]]) -> Array:
        return np.array([[name in found for name in names] for found in lists], float)

    rounds = []
    with connect(workspace) as db:
        sample = db.from_arrow(hidden).order("md5(study_id)").limit(MAX_STUDIES).to_arrow_table()
        truth = [
            study | {"actual": [*labeler.label(whole_report(study)).found]}
            for study in sample.to_pylist()
        ]
        db.register("truth", pa.Table.from_pylist(truth, _TRUTH))
        for (number,) in db.sql("SELECT DISTINCT round FROM scored ORDER BY round").fetchall():
            if rows := db.execute(_PAIRS, [number]).fetchall():
                patients, score, kept, beam, named, actual = zip(*rows, strict=True)
                tally = {"drafted": presence(named), "cases": presence(actual)}
                columns = np.array(score), np.array(kept), np.array(beam) == 0
                rounds.append({"round": number} | audit_pairs(patients, names, tally, *columns))
    return {"hidden_studies": len(hidden), "audited_studies": len(truth), "rounds": rounds}


def audit_pairs(
    patients: Sequence[str], names: list[str], tally: Tally, score: Array, kept: Mask, first: Mask
) -> dict[str, Any]:
    """`tally` has the findings [pairs, names] that are "drafted", and the hidden "cases"."""
    tally = tally | {"right": tally["drafted"] * tally["cases"]}
    gain = precision_gain(patients, names, tally, kept, first)
    correctness, groups = _correctness(tally), np.stack([kept, ~kept], axis=1).astype(float)
    sums = resampled({"pairs": groups, "correct": groups * correctness[:, None]}, patients)
    of_kept, of_dropped = ratio(sums["correct"], sums["pairs"], np.nan).T

    def correlation(among: Mask) -> dict[str, Any]:
        return _rank_correlation(score[among], correctness[among], [*compress(patients, among)])

    edges = np.quantile(score[first], np.linspace(0, 1, _BANDS + 1)[1:-1])
    band = np.searchsorted(edges, score, side="right")
    bands = [first & (band == n) for n in np.unique(band[first])]
    return {
        "verdict": _verdict(gain),
        "precision_gain": gain,
        "first_candidate_precision_gain": precision_gain(
            patients, names, tally, kept & first, first
        ),
        "first_choice": _describe(tally, score, first),
        "kept": _describe(tally, score, kept),
        "dropped": _describe(tally, score, ~kept),
        "kept_minus_dropped": estimate(of_kept - of_dropped),
        "correlation": correlation(first),
        # Normal studies are easy for generator and scorer alike, which can make a correlation.
        "abnormal_correlation": correlation(first & tally["cases"].any(axis=1)),
        "score_bands": [
            {"low": float(score[one].min()), "high": float(score[one].max())}
            | _describe(tally, score, one)
            for one in bands
        ],
    }


def precision_gain(
    patients: Sequence[str], names: list[str], tally: Tally, kept: Mask, first: Mask
) -> dict[str, Any]:
    """Each finding's precision in the kept pairs, less its precision in the first candidates.

    The mean is over the findings that enough of both name. Keeping normal studies cannot raise it.
    """
    of_kept, of_first = (
        resampled({key: tally[key] * chosen[:, None] for key in ("drafted", "right")}, patients)
        for chosen in (kept, first)
    )
    precision, control = (
        ratio(one["right"], one["drafted"], np.nan) for one in (of_kept, of_first)
    )
    judged = np.flatnonzero(np.minimum(of_kept["drafted"][0], of_first["drafted"][0]) >= MIN_CASES)
    gains = (precision - control)[:, judged]  # A resample may have no pair that names a finding.
    mean = ratio(np.nansum(gains, axis=1), np.isfinite(gains).sum(axis=1), np.nan)
    rows = [
        {
            "finding": names[i],
            "pairs": int(of_first["drafted"][0, i]),
            "kept": int(of_kept["drafted"][0, i]),
            "precision": float(control[0, i]),
            "kept_precision": float(precision[0, i]),
        }
        for i in judged
    ]
    return estimate(mean) | {"findings": rows}


def _describe(tally: Tally, score: Array, chosen: Mask) -> dict[str, Any]:
    def mean(values: NDArray[Any]) -> float | None:
        return float(values[chosen].mean()) if chosen.any() else None

    sums = {key: counts[chosen].sum(axis=0, keepdims=True) for key, counts in tally.items()}
    return {
        "pairs": int(chosen.sum()),
        "mean_score": mean(score),
        "correctness": mean(_correctness(tally)),
        "precision": plain(float(ratio(sums["right"].sum(), sums["drafted"].sum(), np.nan))),
        "f1_micro": float(f1_micro(sums)[0]) if chosen.any() else None,
        "abnormal_share": mean(tally["drafted"].sum(axis=1) > 0),
        "hidden_abnormal_share": mean(tally["cases"].sum(axis=1) > 0),
    }


def _correctness(tally: Tally) -> Array:
    """The F1 between each pair's findings and its hidden report's, and 1 if neither has any."""
    named = (tally["drafted"] + tally["cases"]).sum(axis=1)
    return ratio(2 * tally["right"].sum(axis=1), named, undefined=1.0)


def _rank_correlation(a: Array, b: Array, patients: Sequence[str]) -> dict[str, Any]:
    """Spearman's rho. The ranks are those of the whole sample in every resample."""
    if len(set(a)) < 2 or len(set(b)) < 2:
        return {"value": None, "interval": None}
    ranks = np.stack([rankdata(a), rankdata(b)])
    covariances = (np.cov(ranks, aweights=w) for block in resample_weights(patients) for w in block)
    return estimate(
        np.array([ratio(one[0, 1], np.sqrt(one.diagonal().prod()), np.nan) for one in covariances])
    )


def _verdict(gain: dict[str, Any]) -> str:
    if gain["interval"] is None:
        return "Too few pairs name a finding to compare the filter with the teacher's first choice."
    low, high = gain["interval"]
    outcome = "beat" if low > 0 else "are worse than" if high < 0 else "cannot be told from"
    change = with_interval(gain["value"], gain["interval"], points)
    return (
        f"The kept pairs {outcome} the teacher's own first choices: a finding's precision differs "
        f"by {change} points on average."
    )
