import json
from itertools import compress

import numpy as np
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from radscribe.cli.evaluate import evaluate as evaluate_command
from radscribe.core import artifacts, schemas
from radscribe.evaluation.metrics import audit
from radscribe.evaluation.metrics.run import evaluate_run, headline, write_evaluation
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS, score_systems
from radscribe.evaluation.review.page import render
from radscribe.evaluation.studies import ScoredStudy
from radscribe.selftraining.filters.threshold import Threshold
from tests.evaluation.conftest import teacher_draft, truth

pytestmark = pytest.mark.usefixtures("no_java")

MODELS = ("best", "teacher", "supervised", "student")


def read(workspace, path):
    return json.loads((workspace / path).read_text())


def rewrite(path, change):
    schema = schemas.open_table(path).schema_arrow
    schemas.write(path, change(schemas.read(path)), schema)


def test_a_run_is_scored_beside_its_teacher_and_four_baselines(finished):
    result = read(finished, artifacts.EVALUATION)
    assert (result["studies"], result["patients"]) == (60, 30)
    assert result["f1_micro"] == pytest.approx(37 / 38)
    assert result["side_accuracy"] == pytest.approx(21 / 22)
    assert result["models"]["teacher"]["f1_micro"] == pytest.approx(2 * 23 / (23 + 38))
    baselines = result["baselines"]
    assert baselines["classifier"]["f1_micro"] == 1
    assert baselines["nearest"]["f1_micro"] == pytest.approx(2 * 20 / (60 + 38))
    assert baselines["constant"]["distinct_reports"] == 1
    assert baselines["shuffled"]["f1_micro"] == pytest.approx(
        (20**2 + 15**2 + 3**2) / 60 / 38, abs=0.02
    )


def test_the_student_is_compared_with_its_teacher_on_the_same_resamples(finished):
    result = read(finished, artifacts.EVALUATION)
    change = result["differences"]["model-teacher"]["f1_micro"]
    assert change["value"] == pytest.approx(
        result["f1_micro"] - result["models"]["teacher"]["f1_micro"]
    )
    assert 0 < change["interval"][0] < change["value"] < change["interval"][1]
    assert result["self_training"].startswith("The delivered model is the student of round 2 alone")
    assert "it is better: " in result["self_training"]


def test_a_student_equal_to_its_teacher_has_a_paired_interval_of_zero(workspace, labeler):
    def copy_teacher(rows):
        teacher = [row for row in rows if row["model"] == "teacher"]
        return [row | {"model": name} for name in MODELS for row in teacher]

    rewrite(workspace / artifacts.TEST_PREDICTIONS, copy_teacher)
    result = evaluate_run(labeler)[1]
    assert result["differences"]["model-teacher"]["f1_micro"] == {"value": 0, "interval": [0, 0]}
    assert "is level within chance" in result["self_training"]


def test_a_delivered_teacher_is_said_to_owe_the_pool_nothing(make_run):
    run = make_run(best=teacher_draft, best_round=0, open_rounds=(1,))
    first, second, _ = read(run, artifacts.EVALUATION)["self_training"].split(". ")
    assert first.endswith("(an ensemble), and it gained nothing from the unreported images")
    assert second == "The student was not delivered"


def test_the_default_drafts_are_scored_with_what_they_deny(workspace, labeler):
    def deny_in_passing(rows):  # Study 33 has an effusion and cardiomegaly.
        rows[33]["strict_report"] = "The heart size is normal."
        return rows

    rewrite(workspace / artifacts.TEST_PREDICTIONS, deny_in_passing)
    result = evaluate_run(labeler)[1]
    metrics, default = headline(result), result["default_drafts"]
    assert metrics["strict_test"].keys() == metrics["test"].keys()
    assert metrics["strict_test"]["f1_micro"] == pytest.approx(2 * 35 / (36 + 38))
    effusion, heart = (default["findings"][name] for name in ("Pleural Effusion", "Cardiomegaly"))
    assert (effusion["cases_denied"]["value"], heart["cases_denied"]["value"]) == (1 / 20, 1 / 15)
    normal = [n for n in range(60) if not truth(n)]
    ruled_out = sum(n < 30 and n != 4 for n in normal)
    assert effusion["normal_ruled_out"]["value"] == ruled_out / len(normal)
    assert default["unassessed_claims"] == 3  # the fractures


def test_the_headline_scores_the_default_draft_beside_the_template(finished):
    evaluation = read(finished, artifacts.EVALUATION)
    figures = headline(evaluation)["default_drafts"]
    # Study 3 needs two edits for its miss, 4 one and 6 one. The template has each finding wrong.
    expected = {"edits": 5 / 60, "template_edits": 2 * 38 / 60, "acute_edits": 3 / 20}
    expected |= {"precision": 37 / 38, "recall": 37 / 38, "recall_with_check": 1}
    assert {key: figures[key] for key in expected} == pytest.approx(expected)
    priority = evaluation["default_drafts"]["priority"]
    assert (priority["in_first_tenth"], priority["in_last_half"]) == (6, 1)
    assert figures["priority_auc"] == pytest.approx(1 - 38 / (20 * 40))


def test_findings_come_from_the_whole_report_and_wording_from_its_section(workspace, labeler):
    def add_impressions(rows):  # Both studies were normal, and have normal drafts.
        rows[7]["impression"] = "Right lower lobe pneumonia."
        rows[8]["impression"] = "Free air under the diaphragm."
        return rows

    before = read(workspace, artifacts.EVALUATION)
    rewrite(workspace / artifacts.TEST, add_impressions)
    after = evaluate_run(labeler)[1]
    assert (after["bleu_4"], after["f1_micro"]) == (before["bleu_4"], pytest.approx(74 / 77))
    assert after["confidence"]["all_right"]["value"] == pytest.approx(56 / 60)
    outcomes = schemas.read(workspace / artifacts.TEST_OUTCOMES)
    missed = [(row["study_id"], row["finding"]) for row in outcomes if row["outcome"] == "miss"]
    assert missed[1:] == [("test-07", "Pneumonia"), ("test-08", None)]


def test_the_headline_has_each_model_and_the_runs_counts(finished):
    metrics = headline(read(finished, artifacts.EVALUATION))
    f1 = {name: metrics[f"{name}_test"]["f1_micro"] for name in MODELS[1:]}
    assert f1 == pytest.approx({"teacher": 46 / 61, "supervised": 40 / 58, "student": 37 / 38})
    assert metrics["test"]["auc"] == metrics["supervised_test"]["auc"] == 0.75
    assert metrics["validation"] == {"score": 0.75, "auc": 0.8, "f1_micro": 0.7, "bleu_4": 0.5}
    assert (metrics["pairs"], metrics["human_reports"]) == ({"scored": 160, "kept": 84}, 36)


def test_the_verdict_names_a_baseline_that_matches_the_model(finished):
    result = read(finished, artifacts.EVALUATION)
    assert result["above_baselines"]["classifier"]["f1_micro"]["value"] == pytest.approx(-1 / 38)
    (sentence,) = result["matched_baselines"]
    assert "stock sentences matches the model's micro-F1" in sentence
    assert "1.000 against 0.974" in sentence


def test_the_mean_auc_is_scikit_learns(labeler):
    dice = np.random.default_rng(0)
    names = {"Cardiomegaly": "Cardiomegaly.", "Edema": "Pulmonary edema.", "Hernia": "Hernia."}
    ill = dice.random((80, 3)) < [0.4, 0.3, 0.04]
    scores = (ill + dice.normal(size=ill.shape)).round(1)  # Rounding makes ties.
    references = [" ".join(compress(names.values(), row)) or "Normal." for row in ill]
    probabilities = [dict(zip(names, row, strict=True)) for row in scores]
    rows = ({"study_id": "", "patient_id": n // 2, "report": references[n]} for n in range(80))
    studies = [
        ScoredStudy.from_row(row, labeler).with_draft("", labeler, probabilities=of_study)
        for row, of_study in zip(rows, probabilities, strict=True)
    ]
    summary = score_systems({"model": studies}, labeler)[0]["model"].summary
    # Hernia has too few cases to count.
    assert summary["auc"] == pytest.approx(roc_auc_score(ill[:, :2], scores[:, :2]))


def audited(rows):
    """Each row is a named finding, whether it is true, kept and a first choice, and a count."""
    pairs = [row[:4] for row in rows for _ in range(row[4])]
    drafted = np.array([[name == one for one in "AB"] for name, *_ in pairs], float)
    true, kept, first = np.array([flags for _, *flags in pairs], bool).T
    patients, cases = [*map(str, range(len(pairs)))], drafted * true[:, None]
    return audit.AuditedPairs(patients, ["A", "B"], drafted, cases, 1.0 * kept).audit(kept, first)


def test_precision_gain_is_the_mean_over_findings_with_enough_pairs():
    rows = [("A", 1, 1, 1, 27), ("A", 0, 1, 1, 3), ("A", 1, 0, 1, 3), ("A", 0, 0, 1, 27)]
    result = audited([*rows, ("B", 1, 1, 1, 9), ("B", 0, 0, 1, 9)])
    gain = result["precision_gain"]
    assert gain["interval"][0] < gain["value"] == pytest.approx(0.4)
    assert [tuple(row.values()) for row in gain["findings"]] == [("A", 60, 30, 0.5, 0.9)]
    assert result["verdict"].startswith("The kept pairs beat the teacher's own first choices")


@pytest.mark.parametrize(
    "others", [("A", 0, 0, 0, 80), (None, 0, 1, 1, 80)], ids=["bad later candidates", "normal"]
)
def test_a_filter_earns_nothing_by_dropping_bad_later_candidates_or_keeping_normal_ones(others):
    result = audited([("A", 1, 1, 1, 20), ("A", 0, 1, 1, 20), others])
    assert result["precision_gain"]["value"] == 0
    assert "cannot be told from the teacher's own first choices" in result["verdict"]


def test_the_mean_auc_leaves_out_findings_with_too_few_cases(finished):
    classifier = read(finished, artifacts.EVALUATION)["classifier"]
    aucs = {row["label"]: row["auc"] for row in classifier["labels"]}
    assert aucs == {"Pleural Effusion": 1, "Cardiomegaly": 0.5, "Fracture": 0}
    assert classifier["mean_auc"] == 0.75


def test_the_constant_report_is_picked_on_validation(workspace, labeler):
    fracture = schemas.read(workspace / artifacts.TRAIN)[2]["report"]
    rewrite(workspace / artifacts.VALIDATION, lambda rows: [r | {"report": fracture} for r in rows])
    constant = evaluate_run(labeler)[1]["baselines"]["constant"]
    assert constant["f1_micro"] == pytest.approx(2 * 3 / (60 + 38))


def test_a_constant_teacher_is_delivered_with_warnings(make_run):
    run = make_run(best=lambda n: "The lungs are clear.", best_round=0, open_rounds=())
    result = read(run, artifacts.EVALUATION)
    warnings = " ".join(result["warnings"])
    for phrase in ("no better than its own", "One constant report", "lean to normal", "stock"):
        assert phrase in warnings
    assert result["self_training"].endswith("No student was trained.")
    assert headline(result)["teacher_test"] == headline(result)["test"]
    assert read(run, artifacts.AUDIT)["rounds"] == []


def test_a_run_writes_the_same_bytes_twice_and_agrees_with_the_command(workspace, labeler, capsys):
    # Ingest leaves no markup in a run's references, and the command removes it as ingest does.
    rewrite(artifacts.TEST, lambda rows: [r | {"report": r["report"].split(" <")[0]} for r in rows])

    def outs():
        write_evaluation(labeler)
        files = {path.name: path.read_bytes() for path in artifacts.PAGE.parent.iterdir()}
        return files, audit.audit_run(labeler), render(workspace, 0.75, labeler, Threshold())

    assert outs() == outs()
    printed, warned = capsys.readouterr()
    assert "only 12 validation studies" in warned and "36 human reports in all" in printed
    assert "The drafts follow their studies" in printed and "synthetic" in printed
    assert "normal template" in printed and "--no-strict" in printed
    assert artifacts.FINDINGS_PLOT.read_text().splitlines()[1].startswith("Pleural Effusion,0.95,")
    metrics = read(workspace, artifacts.METRICS)
    assert metrics["synthetic"] is True
    assert tuple(metrics["test"]) == tuple(metrics["teacher_test"]) == (*METRIC_KEYS, "auc")
    evaluate_command(artifacts.PREDICTIONS, artifacts.REFERENCES, as_json=True)
    command = json.loads(capsys.readouterr().out)
    assert metrics["test"] == {key: command[key] for key in METRIC_KEYS} | {"auc": 0.75}


def test_only_the_audit_needs_the_hidden_reports(workspace, labeler):
    artifacts.HIDDEN.unlink()
    write_evaluation(labeler)
    assert "Checked against the hidden reports" in render(workspace, 0.75, labeler, Threshold())


def test_the_audit_tells_kept_pairs_from_dropped_ones(finished):
    first, second = read(finished, artifacts.AUDIT)["rounds"]
    assert (first["kept"]["pairs"], first["dropped"]["pairs"]) == (44, 36)
    assert first["kept"]["correctness"] == pytest.approx(40 / 44)
    assert first["dropped"]["correctness"] == 0
    assert second["kept_minus_dropped"] == {"value": 1, "interval": [1, 1]}
    assert (second["first_choice"]["precision"], first["kept"]["precision"] < 1) == (1, True)


def test_the_audit_samples_a_large_run_and_accepts_one_without_hidden_reports(
    workspace, labeler, monkeypatch
):
    monkeypatch.setattr(audit, "MAX_STUDIES", 7)
    result = audit.audit_run(labeler)
    assert (result["hidden_studies"], result["audited_studies"]) == (40, 7)
    assert result["rounds"][1]["kept"]["pairs"] == 7
    rewrite(workspace / artifacts.HIDDEN, lambda rows: [])
    assert audit.audit_run(labeler)["rounds"] == []


def test_the_audits_correlation_is_spearmans_among_first_choices():
    dice = np.random.default_rng(1)
    true, first = dice.random(200) < 0.5, np.arange(200) < 150
    score = (true + dice.normal(size=200)).round(1)
    patients, drafted = [*map(str, range(200))], np.ones((200, 1))
    pairs = audit.AuditedPairs(patients, ["A"], drafted, drafted * true[:, None], score)
    result = pairs.audit(first & False, first)
    expected = spearmanr(score[first], true[first]).statistic
    assert result["correlation"]["value"] == pytest.approx(expected)
    assert result["kept"]["correctness"] is None and result["kept_minus_dropped"]["value"] is None
