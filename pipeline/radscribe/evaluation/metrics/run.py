"""The evaluation of a pipeline run on its test split."""

import json
from pathlib import Path
from typing import Any

from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.evaluation.metrics import baselines, verdict
from radscribe.evaluation.metrics.bootstrap import estimate
from radscribe.evaluation.metrics.classifier import classifier_auc, mean_auc_samples
from radscribe.evaluation.metrics.confidence import confidence_report
from radscribe.evaluation.metrics.evaluation import evaluate_beside
from radscribe.evaluation.metrics.findings import finding_tally, label_all
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS
from radscribe.evaluation.metrics.subgroups import ATTRIBUTES, subgroup_results
from radscribe.evaluation.metrics.weak_run import weak_run_warnings
from radscribe.text.labeler import Labeler

_MODELS = ("teacher", "supervised", "student")


def evaluate_run(workspace: Path, labeler: Labeler) -> tuple[Pairs, dict[str, Any]]:
    """The delivered model's drafts, and their evaluation beside the teacher and all baselines."""
    provenance = json.loads((workspace / artifacts.PROVENANCE).read_bytes())
    test = schemas.read(
        workspace / artifacts.TEST, ["study_id", "patient_id", "report", *ATTRIBUTES]
    )
    if not test:
        raise InputError(f"{artifacts.TEST} has no studies to score: the data set is too small")
    test.sort(key=lambda study: study["study_id"])
    predictions = schemas.read(workspace / artifacts.TEST_PREDICTIONS)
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
    baseline_drafts = {
        "constant": [ranked[0]] * len(test),
        "nearest": [train[row["nearest_study_id"]] for row in best],
        "classifier": baselines.stock_reports(predicted, ranked, labeler),
    }
    others = {
        name: [drafted[name, study] for study in pairs.study_ids]
        for name in _MODELS
        if (name, pairs.study_ids[0]) in drafted
    }
    drafts = {name: [row["report"] for row in rows] for name, rows in others.items()}
    evaluation = evaluate_beside(pairs, baseline_drafts, labeler, drafts)
    _add_auc(evaluation, {"model": best, **others}, pairs, labeler)
    models = provenance.get("models", {})
    is_teacher = provenance["round"] == 0 and models.get("best") == models.get("teacher")
    probabilities = [dict(row["probabilities"] or ()) for row in best]
    tally = finding_tally(
        label_all(pairs.drafts, labeler), label_all(pairs.references, labeler), labeler
    )
    confidences = [row.get("confidence") for row in best]
    scorer = json.loads((workspace / artifacts.SCORER_METRICS).read_bytes())
    return pairs, {
        **evaluation,
        "warnings": [*evaluation["warnings"], *weak_run_warnings(provenance, scorer)],
        "teacher": None if is_teacher else evaluation["models"]["teacher"],
        "student_minus_teacher": (
            evaluation["differences"]["model-teacher"] if provenance["round"] else None
        ),
        "self_training": verdict.self_training(evaluation["differences"], provenance),
        "classifier": classifier_auc(probabilities, pairs.references, labeler),
        "confidence": confidence_report(confidences, tally, pairs.patients),
        "not_assessed": _not_assessed(workspace, provenance),
        "subgroups": subgroup_results(test, tally),
        "label_budget": verdict.label_budget(provenance),
        "provenance": provenance,
    }


def _not_assessed(workspace: Path, provenance: dict[str, Any]) -> dict[str, str] | None:
    """The findings that the delivered model has not learned, or None if it does not record them."""
    if "models" not in provenance:
        return None
    number, variant = provenance["models"]["best"]
    description = workspace / artifacts.Round(number).model / "model.json"
    reliability = json.loads(description.read_bytes()).get("reliability") or {}
    return dict(reliability[variant]["not_assessed"]) if variant in reliability else None


def _add_auc(
    evaluation: dict[str, Any], predictions: dict[str, list[Row]], pairs: Pairs, labeler: Labeler
) -> None:
    """Give each model its classifier's mean AUC, and each pair of models their difference."""
    samples = {}
    for name, rows in predictions.items():
        probabilities = [dict(row["probabilities"] or ()) for row in rows]
        samples[name] = mean_auc_samples(probabilities, pairs.references, pairs.patients, labeler)
        summary = evaluation if name == "model" else evaluation["models"][name]
        auc = estimate(samples[name])
        summary["auc"], summary["intervals"]["auc"] = auc["value"], auc["interval"]
    for key, difference in evaluation["differences"].items():
        first, second = key.split("-")
        difference["auc"] = estimate(samples[first] - samples[second])


def headline(evaluation: dict[str, Any]) -> dict[str, Any]:
    """The few numbers that `dvc metrics show` and `dvc exp show` print."""
    provenance = evaluation["provenance"]

    def scores(model: dict[str, Any]) -> dict[str, Any]:
        return {key: model.get(key) for key in (*METRIC_KEYS, "auc")}

    validation = provenance.get("validation", {}).get("best", {})
    return {
        "test": scores(evaluation),
        **{f"{name}_test": scores(evaluation["models"].get(name, {})) for name in _MODELS},
        "validation": {key: validation.get(key) for key in ("score", "auc", "f1_micro", "bleu_4")},
        "pairs": provenance.get("pairs"),
        "human_reports": provenance.get("human_reports"),
        "shuffled": {"f1_micro": evaluation["baselines"]["shuffled"]["f1_micro"]},
        "constant": {"bleu_4": evaluation["baselines"]["constant"]["bleu_4"]},
        "synthetic": provenance["synthetic"],
    }
