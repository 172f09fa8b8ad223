"""The evaluation of a pipeline run on its test split."""

import json
from pathlib import Path
from typing import Any

from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError
from radscribe.evaluation.metrics import baselines, verdict
from radscribe.evaluation.metrics.classifier import classifier_auc
from radscribe.evaluation.metrics.evaluation import evaluate_beside
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS
from radscribe.text.labeler import Labeler

_PREDICTED = ["model", "study_id", "report", "predicted_findings", "nearest_study_id"]


def evaluate_run(workspace: Path, labeler: Labeler) -> tuple[Pairs, dict[str, Any]]:
    """The delivered model's drafts, and their evaluation beside the teacher and all baselines."""
    provenance = json.loads((workspace / artifacts.PROVENANCE).read_bytes())
    test = schemas.read(workspace / artifacts.TEST, ["study_id", "patient_id", "report"])
    if not test:
        raise InputError(f"{artifacts.TEST} has no studies to score: the data set is too small")
    test.sort(key=lambda study: study["study_id"])
    predictions = schemas.read(
        workspace / artifacts.TEST_PREDICTIONS, [*_PREDICTED, "probabilities"]
    )
    drafted = {(row["model"], row["study_id"]): row for row in predictions}
    best = [drafted["best", study["study_id"]] for study in test]
    pairs = Pairs(
        study_ids=[study["study_id"] for study in test],
        patients=[study["patient_id"] for study in test],
        drafts=[row["report"] for row in best],
        references=[study["report"] for study in test],
    )

    train = {
        study["study_id"]: study["report"]
        for study in schemas.read(workspace / artifacts.TRAIN, ["study_id", "report"])
    }
    validation = [
        row["report"] for row in schemas.read(workspace / artifacts.VALIDATION, ["report"])
    ]
    ranked = baselines.rank_constants(train.values(), validation)
    predicted = [row["predicted_findings"] or [] for row in best]
    rivals = {
        "constant": [ranked[0]] * len(test),
        "nearest": [train[row["nearest_study_id"]] for row in best],
        "classifier": baselines.stock_reports(predicted, ranked, labeler),
    }
    teacher = None
    if provenance["round"] > 0:
        teacher = [drafted["teacher", study]["report"] for study in pairs.study_ids]

    evaluation = evaluate_beside(pairs, rivals, labeler, teacher)
    probabilities = [dict(row["probabilities"] or ()) for row in best]
    evaluation.setdefault("teacher", None)
    change = evaluation.setdefault("student_minus_teacher", None)
    return pairs, {
        **evaluation,
        "self_training": verdict.self_training(change),
        "classifier": classifier_auc(probabilities, pairs.references, labeler),
        "provenance": provenance,
    }


def headline(evaluation: dict[str, Any]) -> dict[str, Any]:
    """The few numbers that `dvc metrics show` and `dvc exp show` print."""
    teacher = evaluation["teacher"] or evaluation
    return {
        "test": {key: evaluation[key] for key in METRIC_KEYS},
        "teacher_test": {key: teacher[key] for key in METRIC_KEYS},
        "shuffled": {"f1_micro": evaluation["baselines"]["shuffled"]["f1_micro"]},
        "constant": {"bleu_4": evaluation["baselines"]["constant"]["bleu_4"]},
        "synthetic": evaluation["provenance"]["synthetic"],
    }
