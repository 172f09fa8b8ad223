"""A finished run's figures. Only they are committed; its drafts stay in `reports/study/`."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.study.plan import Run
from radscribe.core import artifacts, params, schemas
from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.bootstrap import estimate, resampled
from radscribe.evaluation.metrics.findings import finding_names
from radscribe.evaluation.metrics.scorecard import MIN_CASES, score_systems
from radscribe.evaluation.metrics.tally import Array, ratio
from radscribe.text.labeler import Labeler

_KEPT = ("bleu_4", "rouge_l", "f1_micro", "nktd", "abnormal_share")


def drafts_path(name: str) -> Path:
    return Path("reports/study") / (re.sub(r"\W+", "-", name) + ".json")


def record(run: Run) -> dict[str, Any]:
    """Score the workspace's last run."""
    labeler, test = Labeler(artifacts.PHRASES), schemas.read(artifacts.TEST)
    test.sort(key=lambda study: study["study_id"])
    rows = schemas.read(
        artifacts.TEST_PREDICTIONS, ["model", "study_id", "report", "probabilities"]
    )
    rows.sort(key=lambda row: row["study_id"])
    drafts = {
        name: [row for row in rows if row["model"] == name] for name in ("teacher", "student")
    }
    # A tau that keeps nothing trains no student.
    drafts["subject"] = drafts[run.subject] or drafts["teacher"]
    drafts_path(run.name).parent.mkdir(exist_ok=True)
    drafts_path(run.name).write_text(json.dumps(drafts["subject"]))
    if run.against:
        drafts["against"] = json.loads(drafts_path(run.against).read_bytes())

    texts = {name: [row["report"] for row in some] for name, some in drafts.items() if some}
    references, patients = ([study[key] for study in test] for key in ("report", "patient_id"))
    cards = score_systems(texts, references, patients, labeler)[0]
    aucs = {name: _mean_auc(drafts[name], test, labeler) for name in cards}

    def difference(first: str, second: str) -> dict[str, Any] | None:
        if not {first, second} <= cards.keys():
            return None
        paired = cards[first].minus(cards[second])
        return {key: paired[key] for key in _KEPT} | {"auc": estimate(aucs[first] - aucs[second])}

    evaluation = json.loads(artifacts.EVALUATION.read_bytes())
    audit = json.loads(artifacts.AUDIT.read_bytes())["rounds"]
    provenance = evaluation["provenance"]
    return {
        "models": {
            name: _figures(cards[name].summary()) | {"auc": estimate(aucs[name])}
            for name in ("teacher", "student")
            if name in cards
        },
        "student_minus_teacher": difference("student", "teacher"),
        "change": difference("subject", "against"),
        "baselines": {name: _figures(one) for name, one in evaluation["baselines"].items()},
        "kept_minus_dropped": audit[0]["kept_minus_dropped"] if audit else None,
        "test_studies": len(test),
        "student_steps": _student_steps(provenance["labeled_studies"]),
    } | {key: provenance[key] for key in ("round", "labeled_studies", "validation_studies")}


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    estimates = {
        key: {"value": summary[key], "interval": summary["intervals"][key]} for key in _KEPT
    }
    return estimates | {"distinct_reports": summary["distinct_reports"]}


def _student_steps(human: int) -> int:
    kept = {pair["study_id"] for pair in schemas.read(artifacts.Round(1).selected, ["study_id"])}
    return params.load().sizes.student.steps(human + len(kept))


def _mean_auc(drafts: list[Row], test: list[Row], labeler: Labeler) -> Array:
    """Over the diseases with enough cases, in each resample of the patients."""
    weights = resampled({"times": np.eye(len(test))}, [s["patient_id"] for s in test])["times"]
    found = [labeler.label(study["report"]).found for study in test]
    probabilities = [dict(row["probabilities"]) for row in drafts]
    aucs = []
    for disease in finding_names(labeler):
        order = np.argsort([study[disease] for study in probabilities], kind="stable")
        ill = np.array([disease in study for study in found])[order]
        if ill.sum() >= MIN_CASES:
            cases, others = weights[:, order] * ill, weights[:, order] * ~ill
            ranked_above = (cases * others.cumsum(1)).sum(1)
            aucs.append(ratio(ranked_above, cases.sum(1) * others.sum(1), np.nan))
    return np.nanmean(aucs, 0) if aucs else np.full(len(weights), np.nan)
