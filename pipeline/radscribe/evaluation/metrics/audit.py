"""Pseudo-reports against the hidden reports: does the filter keep the more correct ones?

The filter's measure is `precision_gain`. A pair's correctness is the F1 between its findings and
the hidden report's, and 1 when neither has any.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from radscribe.core import artifacts, schemas
from radscribe.evaluation.formats import number, points, span
from radscribe.evaluation.metrics.bootstrap import estimate, resampled
from radscribe.evaluation.metrics.rounds import scored_rounds
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, plain, ratio
from radscribe.text.labeler import Labeler

# This limit bounds the time and memory of a large run, and still gives intervals of about 0.01.
MAX_STUDIES = 20_000
_BANDS = 5

_SAMPLE = """
    SELECT study_id, patient_id, report FROM read_parquet($hidden)
    ORDER BY md5(study_id) LIMIT $limit
"""
_PAIRS = """
    SELECT
        patient_id, medclip_score AS score, selected.study_id IS NOT NULL AS kept,
        len(scored.findings) AS drafted, len(truth.findings) AS cases,
        len(list_intersect(scored.findings, truth.findings)) AS shared,
        beam, scored.findings AS named, truth.findings AS actual
    FROM read_parquet($scored) AS scored
    JOIN truth USING (study_id)
    LEFT JOIN (SELECT DISTINCT study_id, beam FROM read_parquet($selected)) AS selected
        USING (study_id, beam)
    ORDER BY scored.study_id, scored.beam
"""
_TRUTH = pa.schema(
    {"study_id": pa.string(), "patient_id": pa.string(), "findings": pa.list_(pa.string())}
)


def audit_run(workspace: Path, labeler: Labeler) -> dict[str, Any]:
    """An entry for each round that scored a study with a hidden report."""
    hidden = workspace / artifacts.HIDDEN
    rounds = []
    with duckdb.connect() as db:
        sample = db.execute(_SAMPLE, {"hidden": str(hidden), "limit": MAX_STUDIES}).fetchall()
        truth = [
            {"study_id": study, "patient_id": patient, "findings": [*labeler.label(report).found]}
            for study, patient, report in sample
        ]
        db.register("truth", pa.Table.from_pylist(truth, _TRUTH))
        for folder in scored_rounds(workspace):
            files = {"scored": folder.scored, "selected": folder.selected}
            paths = {name: str(workspace / path) for name, path in files.items()}
            columns = db.execute(_PAIRS, paths).fetchnumpy()
            if patients := list(columns.pop("patient_id")):
                named, true = (list(map(set, columns.pop(key))) for key in ("named", "actual"))
                first, kept = columns.pop("beam") == 0, np.asarray(columns["kept"], bool)
                gain = precision_gain(patients, named, true, kept)
                of_first = precision_gain(
                    list(compress(patients, first)),
                    list(compress(named, first)),
                    list(compress(true, first)),
                    kept[first],
                )
                numbers = {name: np.asarray(column, float) for name, column in columns.items()}
                audited = audit_pairs(patients, **numbers)
                rounds.append(
                    {"round": folder.number, **audited}
                    | {"precision_gain": gain, "first_candidate_precision_gain": of_first}
                    | {"verdict": f"{_precision_verdict(gain)} {audited['verdict']}"}
                )
    return {
        "hidden_studies": schemas.open_table(hidden).metadata.num_rows,
        "audited_studies": len(sample),
        "rounds": rounds,
    }


def audit_pairs(
    patients: Sequence[str], score: Array, kept: Array, drafted: Array, cases: Array, shared: Array
) -> dict[str, Any]:
    """Per pair: its count of findings, the hidden report's, and the count that they share."""
    correctness = ratio(2 * shared, drafted + cases, undefined=1.0)

    def describe(chosen: Any) -> dict[str, Any]:
        def mean(values: Any) -> float | None:
            return float(values[chosen].mean()) if chosen.any() else None

        return {
            "pairs": int(chosen.sum()),
            "mean_score": mean(score),
            "correctness": mean(correctness),
            "f1_micro": plain(
                float(ratio(2 * shared[chosen].sum(), (drafted + cases)[chosen].sum(), np.nan))
            ),
            "abnormal_share": mean(drafted > 0),
            "hidden_abnormal_share": mean(cases > 0),
        }

    groups = np.stack([kept, 1 - kept], axis=1)
    sums = resampled({"pairs": groups, "correct": groups * correctness[:, None]}, patients)
    of_kept, of_dropped = ratio(sums["correct"], sums["pairs"], np.nan).T
    # Normal studies are easy for generator and scorer alike, which alone can make a correlation.
    abnormal = cases > 0
    abnormal_patients = list(compress(patients, abnormal))
    correlation = _rank_correlation(score, correctness, patients)
    edges = np.quantile(score, np.linspace(0, 1, _BANDS + 1)[1:-1])
    band = np.searchsorted(edges, score, side="right")
    return {
        "kept": describe(kept == 1),
        "dropped": describe(kept == 0),
        "kept_minus_dropped": estimate(of_kept - of_dropped),
        "correlation": correlation,
        "abnormal_correlation": _rank_correlation(
            score[abnormal], correctness[abnormal], abnormal_patients
        ),
        "score_bands": [
            {"low": float(score[band == n].min()), "high": float(score[band == n].max())}
            | describe(band == n)
            for n in np.unique(band)
        ],
        "verdict": _verdict(correlation),
    }


def precision_gain(
    patients: Sequence[str], named: list[set[str]], true: list[set[str]], kept: Any
) -> dict[str, Any]:
    """Each finding's precision in the kept pairs, less its precision in all pairs, which is what a
    random filter at any keep rate would have. The mean is over findings with enough kept pairs.

    Unlike correctness, this cannot be raised by keeping the normal studies.
    """
    kept_counts = Counter(finding for one in compress(named, kept) for finding in one)
    findings = sorted(finding for finding, count in kept_counts.items() if count >= MIN_CASES)
    if not findings:
        return {"value": None, "interval": None, "findings": []}
    said = np.array([[finding in one for finding in findings] for one in named], float)
    right = said * np.array([[finding in one for finding in findings] for one in true])
    tally = {"said": said, "right": right}
    sums = resampled(tally | {f"kept {k}": v * kept[:, None] for k, v in tally.items()}, patients)
    of_all = ratio(sums["right"], sums["said"], np.nan)
    of_kept = ratio(sums["kept right"], sums["kept said"], np.nan)
    rows = [
        {
            "finding": finding,
            "pairs": int(sums["said"][0, i]),
            "kept": kept_counts[finding],
            "precision": float(of_all[0, i]),
            "kept_precision": float(of_kept[0, i]),
        }
        for i, finding in enumerate(findings)
    ]
    gains = of_kept - of_all  # A resample may keep no pair with a finding, or with any of them.
    mean = ratio(np.nansum(gains, axis=1), np.isfinite(gains).sum(axis=1), np.nan)
    return estimate(mean) | {"findings": rows}


def _precision_verdict(gain: dict[str, Any]) -> str:
    if gain["interval"] is None:
        return "Too few kept pairs name a finding to compare the filter with a random one."
    low, high = gain["interval"]
    outcome = "beats" if low > 0 else "is worse than" if high < 0 else "cannot be told from"
    return (
        f"The filter {outcome} a random one: it changes the precision of a finding by "
        f"{points(gain['value'])} points on average (95% interval {span((low, high), points)})."
    )


def _ranks(values: Array) -> Array:
    """Ties share their mean rank."""
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[place]


def _rank_correlation(a: Array, b: Array, patients: Sequence[str]) -> dict[str, Any]:
    """Spearman's rho. The ranks are those of the whole sample in every resample."""
    if len(set(a)) < 2 or len(set(b)) < 2:
        return {"value": None, "interval": None}
    x, y = _ranks(a), _ranks(b)
    terms = {"n": np.ones(len(x)), "x": x, "y": y, "xx": x * x, "yy": y * y, "xy": x * y}
    sums = resampled(terms, patients)

    def covariance(p: str, q: str) -> Array:
        return sums[p + q] / sums["n"] - sums[p] * sums[q] / sums["n"] ** 2

    spread = np.sqrt(np.maximum(0, covariance("x", "x") * covariance("y", "y")))
    return estimate(ratio(covariance("x", "y"), spread, np.nan))


def _verdict(correlation: dict[str, Any]) -> str:
    if correlation["interval"] is None:
        return "The pairs do not differ in both score and correctness, so the score is untested."
    low, high = correlation["interval"]
    figures = f"rank correlation {number(correlation['value'])}, 95% interval {span((low, high))}"
    if low > 0:
        return f"A higher MedCLIPScore goes with a more correct report ({figures})."
    if high < 0:
        return f"A higher MedCLIPScore goes with a less correct report ({figures})."
    return f"MedCLIPScore shows no link with correctness ({figures})."
