"""A finished run's figures. Only they are committed; its drafts stay in `reports/study/`."""

import json
import re
from pathlib import Path
from typing import Any

from benchmarks.study.plan import Run
from radscribe.core import artifacts, schemas
from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.bootstrap import estimate
from radscribe.evaluation.metrics.classifier import mean_auc_samples
from radscribe.evaluation.metrics.scorecard import score_systems
from radscribe.text.labeler import Labeler

_SCORES = ("auc", "f1_micro", "bleu_4")
_OF_DRAFTS = (*_SCORES, "unsupported_claims", "contradictions", "repeated_sentences")
_OF_RUN = ("labeled_studies", "human_reports", "pool_studies", "screened_out", "pairs", "models")


def drafts_path(name: str) -> Path:
    return Path("reports/study") / (re.sub(r"\W+", "-", name) + ".json")


def record(run: Run) -> dict[str, Any]:
    """The figures of the workspace's last run."""
    rows = schemas.read(
        artifacts.TEST_PREDICTIONS, ["model", "study_id", "report", "probabilities"]
    )
    subject = sorted((r for r in rows if r["model"] == run.subject), key=lambda r: r["study_id"])
    drafts_path(run.name).parent.mkdir(exist_ok=True)
    drafts_path(run.name).write_text(json.dumps(subject))
    change = None
    if run.against and subject:  # A tau that keeps nothing trains no student.
        change = difference(subject, json.loads(drafts_path(run.against).read_bytes()))

    evaluation = json.loads(artifacts.EVALUATION.read_bytes())
    audit: dict[str, Any] = next(iter(json.loads(artifacts.AUDIT.read_bytes())["rounds"]), {})
    models = {"delivered": evaluation} | evaluation["models"]
    gain = evaluation["differences"].get("student-supervised")
    return {
        "systems": {
            name: _figures(one) for name, one in (models | evaluation["baselines"]).items()
        },
        "student_minus_supervised": gain and {key: gain[key] for key in _SCORES},
        "change": change,
        "filter": {
            key: {part: audit[key][part] for part in ("value", "interval")}
            for key in ("precision_gain", "first_candidate_precision_gain")
            if audit
        },
        "scorer_auc": json.loads(artifacts.SCORER_METRICS.read_bytes())["auc"],
        "trust": trust(evaluation),
        "test_studies": evaluation["studies"],
    } | {key: evaluation["provenance"][key] for key in _OF_RUN}


def trust(evaluation: dict[str, Any]) -> dict[str, Any]:
    """How far the delivered model's drafts can be trusted."""
    confidence = evaluation["confidence"]
    estimates = [
        *(confidence[key] for key in ("all_right", "most_confident_quarter", "calibration_error")),
        *confidence["set_aside"],
    ]
    return {
        "confidence": [{key: one[key] for key in ("value", "interval")} for one in estimates],
        "not_assessed": len(evaluation["not_assessed"]),
    } | {key: evaluation[key] for key in ("one_sided_findings", "named_sides")}


def _figures(summary: dict[str, Any]) -> dict[str, Any]:
    estimates = {
        key: {"value": summary.get(key), "interval": summary["intervals"].get(key)}
        for key in _OF_DRAFTS
    }
    return estimates | {"distinct_reports": summary["distinct_reports"]}


def difference(first: list[Row], second: list[Row]) -> dict[str, Any]:
    """Between two runs' drafts of the same test studies, with paired intervals."""
    labeler = Labeler(artifacts.PHRASES)
    test = sorted(schemas.read(artifacts.TEST), key=lambda study: study["study_id"])
    references, patients = ([study[key] for study in test] for key in ("report", "patient_id"))
    texts = {"first": [row["report"] for row in first], "second": [r["report"] for r in second]}
    cards = score_systems(texts, references, patients, labeler)[0]
    ours, theirs = (
        mean_auc_samples([dict(r["probabilities"]) for r in rows], references, patients, labeler)
        for rows in (first, second)
    )
    paired = cards["first"].minus(cards["second"]) | {"auc": estimate(ours - theirs)}
    return {key: paired[key] for key in _SCORES}
