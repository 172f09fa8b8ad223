"""The evaluation of the run in the working directory, on its test split."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.evaluation.metrics import baselines, verdict
from radscribe.evaluation.metrics.confidence import confidence_report
from radscribe.evaluation.metrics.denials import denial_report
from radscribe.evaluation.metrics.evaluation import against_baselines
from radscribe.evaluation.metrics.findings import finding_names, key_terms, label_all, outcomes
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.evaluation.metrics.probabilities import weighted_auc
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS, MIN_CASES, score_systems
from radscribe.evaluation.metrics.subgroups import subgroup_results
from radscribe.evaluation.metrics.tally import plain
from radscribe.evaluation.metrics.weak_run import weak_run_warnings
from radscribe.text.labeler import Labeler, ReportLabels

_OUTCOMES = pa.schema(
    dict.fromkeys(("study_id", "finding", "outcome", "side", "reference", "report"), pa.string()),
    metadata=schemas.TEST_PREDICTIONS.metadata,
)
_COMPARED = (
    ("model", "teacher"),
    ("model", "supervised"),
    ("student", "supervised"),
    ("student", "teacher"),
    ("teacher", "supervised"),
)


def evaluate_run(labeler: Labeler, cache: Path | None = None) -> tuple[Pairs, dict[str, Any]]:
    """The delivered model's drafts, and their evaluation beside the other models and baselines.

    The table of each study's outcomes is written on the way.
    """
    provenance = json.loads(artifacts.PROVENANCE.read_bytes())
    scorer = json.loads(artifacts.SCORER_METRICS.read_bytes())
    number, variant = provenance["models"]["best"]
    description = artifacts.Round(number).variant(variant) / "model.json"
    not_assessed = json.loads(description.read_bytes())["not_assessed"]
    test = sorted(schemas.read(artifacts.TEST), key=lambda study: study["study_id"])
    if not test:
        raise InputError(f"{artifacts.TEST} has no studies to score: the data set is too small")
    drafted = {(row["model"], row["study_id"]): row for row in _predictions()}
    others = {
        name: [drafted[name, study["study_id"]] for study in test] for name in provenance["models"]
    }
    best = others.pop("best")
    others["strict"] = [row | {"report": row["strict_report"]} for row in best]
    pairs = Pairs.of(test, [row["report"] for row in best])
    truth = label_all(pairs.whole_reports, labeler)
    schemas.write(artifacts.TEST_OUTCOMES, _outcomes(pairs, truth, labeler), _OUTCOMES)

    systems, probabilities = _baseline_drafts(best, pairs, labeler), {}
    for name, rows in {"model": best, **others}.items():
        systems[name] = [row["report"] for row in rows]
        probabilities[name] = [row["probabilities"] for row in rows]
    cards, warnings = score_systems(systems, probabilities, pairs, labeler, cache)
    warnings += weak_run_warnings(provenance, scorer)
    evaluation, tally = against_baselines(cards, warnings, pairs, labeler), cards["model"].tally
    differences = {f"{a}-{b}": cards[a].minus(cards[b]) for a, b in _COMPARED if a in cards}
    by_label = _label_aucs(probabilities["model"], truth, labeler)
    return pairs, evaluation | {
        "models": {name: cards[name].summary() for name in others},
        "differences": differences,
        "self_training": verdict.self_training(differences, provenance),
        "classifier": {"mean_auc": evaluation["auc"], **by_label},
        "confidence": confidence_report([row["confidence"] for row in best], tally, pairs.patients),
        "default_drafts": denial_report(best, truth, pairs.patients, not_assessed, labeler),
        "not_assessed": not_assessed,
        "unseen_findings": list(labeler.unseen_findings),
        "subgroups": subgroup_results(test, tally),
        "label_budget": verdict.label_budget(provenance),
        "provenance": provenance,
    }


def _predictions() -> Iterator[Row]:
    """There are several for each test study, so they are kept small."""
    for row in schemas.each_row(artifacts.TEST_PREDICTIONS):
        del row["attention"]
        yield row | {"probabilities": {sys.intern(name): p for name, p in row["probabilities"]}}


def _outcomes(pairs: Pairs, truth: list[ReportLabels], labeler: Labeler) -> Iterator[Row]:
    for i, draft in enumerate(pairs.drafts):
        texts = {"study_id": pairs.study_ids[i], "reference": pairs.whole_reports[i]}
        for outcome in outcomes(labeler.label(draft), truth[i]):
            yield texts | outcome | {"report": draft}


def _baseline_drafts(best: list[Row], pairs: Pairs, labeler: Labeler) -> dict[str, list[str]]:
    train, validation = (
        {row["study_id"]: row["report"] for row in schemas.read(path, ["study_id", "report"])}
        for path in (artifacts.TRAIN, artifacts.VALIDATION)
    )
    ranked = baselines.rank_constants(train.values(), [*validation.values()])
    predicted = [row["predicted_findings"] for row in best]
    return {
        "constant": [ranked[0]] * len(best),
        "nearest": [train[row["nearest_study_id"]] for row in best],
        "classifier": baselines.stock_reports(predicted, ranked, labeler),
        "shuffled": baselines.shuffled(pairs.drafts, pairs.whole_reports, labeler),
    }


def _label_aucs(
    probabilities: list[dict[str, float]], truth: list[ReportLabels], labeler: Labeler
) -> dict[str, Any]:
    """The AUC of each label, and how many of them the mean AUC covers."""
    terms, rows, averaged = [key_terms(labels) for labels in truth], [], 0
    for name in (*labeler.diseases, *labeler.patterns):
        if all(name in study for study in probabilities):
            ill = np.array([name in one for one in terms])
            scores = np.array([study[name] for study in probabilities])
            auc = plain(weighted_auc(scores, ill, np.ones((1, len(ill))))[0])
            kind = "disease" if name in labeler.diseases else "pattern"
            rows.append({"kind": kind, "label": name, "cases": int(ill.sum()), "auc": auc})
            averaged += name in finding_names(labeler) and MIN_CASES <= int(ill.sum()) < len(ill)
    return {"averaged": averaged, "labels": rows}


def headline(evaluation: dict[str, Any]) -> dict[str, Any]:
    """The few numbers that `dvc metrics show` and `dvc exp show` print."""
    provenance, models = evaluation["provenance"], evaluation["models"]

    def scores(model: dict[str, Any]) -> dict[str, Any]:
        return {key: model.get(key) for key in (*METRIC_KEYS, "auc")}

    validation = provenance["validation"]["best"]
    others = ("strict", "teacher", "supervised", "student")
    return {
        "test": scores(evaluation),
        **{f"{name}_test": scores(models.get(name, {})) for name in others},
        "validation": {key: validation.get(key) for key in ("score", "auc", "f1_micro", "bleu_4")},
        "pairs": provenance["pairs"],
        "human_reports": provenance["human_reports"],
        "shuffled": {"f1_micro": evaluation["baselines"]["shuffled"]["f1_micro"]},
        "constant": {"bleu_4": evaluation["baselines"]["constant"]["bleu_4"]},
        "synthetic": provenance["synthetic"],
    }
