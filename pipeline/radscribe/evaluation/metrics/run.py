"""The evaluation of a pipeline run on its test split."""

import contextlib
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
from radscribe.evaluation.metrics.denials import denial_report
from radscribe.evaluation.metrics.evaluation import evaluate_beside
from radscribe.evaluation.metrics.findings import finding_tally, label_all
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS
from radscribe.evaluation.metrics.subgroups import subgroup_results
from radscribe.evaluation.metrics.weak_run import weak_run_warnings
from radscribe.evaluation.outcomes import write_outcomes
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import whole_report

_MODELS = ("teacher", "supervised", "student")


def evaluate_run(
    workspace: Path, labeler: Labeler, cache: Path | None = None
) -> tuple[Pairs, dict[str, Any]]:
    """The delivered model's drafts, and their evaluation beside the other models and baselines.

    The table of each study's outcomes is written on the way.
    """
    provenance = json.loads((workspace / artifacts.PROVENANCE).read_bytes())
    test = sorted(schemas.read(workspace / artifacts.TEST), key=lambda study: study["study_id"])
    if not test:
        raise InputError(f"{artifacts.TEST} has no studies to score: the data set is too small")
    rows = schemas.read(workspace / artifacts.TEST_PREDICTIONS)
    drafted = {(row["model"], row["study_id"]): row for row in rows}
    predictions = {
        name: [drafted[name, study["study_id"]] for study in test] for name in provenance["models"]
    }
    best = predictions.pop("best")
    predictions["strict"] = [row | {"report": row["strict_report"]} for row in best]
    whole_reports = [whole_report(study) for study in test]
    pairs = Pairs(
        study_ids=[study["study_id"] for study in test],
        patients=[study["patient_id"] for study in test],
        drafts=[row["report"] for row in best],
        references=[study["report"] for study in test],
        whole_reports=whole_reports,
    )
    write_outcomes(workspace, pairs, labeler)

    controls = _baseline_drafts(workspace, best, labeler)
    others = {name: [row["report"] for row in rows] for name, rows in predictions.items()}
    evaluation = evaluate_beside(pairs, controls, labeler, others, cache)
    _add_auc(evaluation, {"model": best, **predictions}, whole_reports, pairs.patients, labeler)

    truth = label_all(whole_reports, labeler)
    tally = finding_tally(label_all(pairs.drafts, labeler), truth, labeler)
    probabilities = [dict(row["probabilities"]) for row in best]
    scorer = json.loads((workspace / artifacts.SCORER_METRICS).read_bytes())
    number, variant = provenance["models"]["best"]
    with contextlib.chdir(workspace):
        description = artifacts.Round(number).variant(variant) / "model.json"
        not_assessed = json.loads(description.read_bytes())["not_assessed"]
    return pairs, {
        **evaluation,
        "warnings": [*evaluation["warnings"], *weak_run_warnings(provenance, scorer)],
        "self_training": verdict.self_training(evaluation["differences"], provenance),
        "classifier": classifier_auc(probabilities, whole_reports, labeler),
        "confidence": confidence_report([row["confidence"] for row in best], tally, pairs.patients),
        "default_drafts": denial_report(best, truth, pairs.patients, not_assessed, labeler),
        "not_assessed": not_assessed,
        "unseen_findings": list(labeler.unseen_findings),
        "subgroups": subgroup_results(test, tally),
        "label_budget": verdict.label_budget(provenance),
        "provenance": provenance,
    }


def _baseline_drafts(workspace: Path, best: list[Row], labeler: Labeler) -> dict[str, list[str]]:
    train, validation = (
        {row["study_id"]: row["report"] for row in schemas.read(path, ["study_id", "report"])}
        for path in (workspace / artifacts.TRAIN, workspace / artifacts.VALIDATION)
    )
    ranked = baselines.rank_constants(train.values(), [*validation.values()])
    predicted = [row["predicted_findings"] for row in best]
    return {
        "constant": [ranked[0]] * len(best),
        "nearest": [train[row["nearest_study_id"]] for row in best],
        "classifier": baselines.stock_reports(predicted, ranked, labeler),
    }


def _add_auc(
    evaluation: dict[str, Any],
    predictions: dict[str, list[Row]],
    reports: list[str],
    patients: list[str],
    labeler: Labeler,
) -> None:
    """Give each model its classifier's mean AUC, and each pair of models their difference."""
    samples = {}
    for name, rows in predictions.items():
        probabilities = [dict(row["probabilities"]) for row in rows]
        samples[name] = mean_auc_samples(probabilities, reports, patients, labeler)
        summary = evaluation if name == "model" else evaluation["models"][name]
        auc = estimate(samples[name])
        summary["auc"], summary["intervals"]["auc"] = auc["value"], auc["interval"]
    for key, difference in evaluation["differences"].items():
        first, second = key.split("-")
        difference["auc"] = estimate(samples[first] - samples[second])


def headline(evaluation: dict[str, Any]) -> dict[str, Any]:
    """The few numbers that `dvc metrics show` and `dvc exp show` print."""
    provenance, models = evaluation["provenance"], evaluation["models"]

    def scores(model: dict[str, Any]) -> dict[str, Any]:
        return {key: model.get(key) for key in (*METRIC_KEYS, "auc")}

    validation = provenance["validation"]["best"]
    return {
        "test": scores(evaluation),
        **{f"{name}_test": scores(models.get(name, {})) for name in ("strict", *_MODELS)},
        "validation": {key: validation.get(key) for key in ("score", "auc", "f1_micro", "bleu_4")},
        "pairs": provenance["pairs"],
        "human_reports": provenance["human_reports"],
        "shuffled": {"f1_micro": evaluation["baselines"]["shuffled"]["f1_micro"]},
        "constant": {"bleu_4": evaluation["baselines"]["constant"]["bleu_4"]},
        "synthetic": provenance["synthetic"],
    }
