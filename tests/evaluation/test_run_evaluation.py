import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from radscribe.cli.evaluate import evaluate as evaluate_command
from radscribe.core import artifacts, schemas
from radscribe.evaluation.metrics import audit
from radscribe.evaluation.metrics.run import evaluate_run, headline
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS
from stages import audit as audit_stage
from stages import evaluate as evaluate_stage
from stages import review as review_stage

pytestmark = pytest.mark.usefixtures("no_java")

PARAMS = Path(__file__).parents[2] / "params.yaml"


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
    assert result["teacher"]["f1_micro"] == pytest.approx(2 * 23 / (23 + 38))
    baselines = result["baselines"]
    assert baselines["classifier"]["f1_micro"] == 1
    assert baselines["nearest"]["f1_micro"] == pytest.approx(2 * 20 / (60 + 38))
    assert baselines["constant"]["distinct_reports"] == 1
    assert baselines["shuffled"]["f1_micro"] == pytest.approx(
        (20**2 + 15**2 + 3**2) / 60 / 38, abs=0.02
    )


def test_the_student_is_compared_with_its_teacher_on_the_same_resamples(finished):
    result = read(finished, artifacts.EVALUATION)
    change = result["student_minus_teacher"]["f1_micro"]
    assert change["value"] == pytest.approx(result["f1_micro"] - result["teacher"]["f1_micro"])
    assert 0 < change["interval"][0] < change["value"] < change["interval"][1]
    assert result["self_training"].startswith("Self-training helped")


def test_a_student_equal_to_its_teacher_has_a_paired_interval_of_zero(workspace, labeler):
    def copy_teacher(rows):
        teacher = [row for row in rows if row["model"] == "teacher"]
        return [*teacher, *({**row, "model": "best"} for row in teacher)]

    rewrite(workspace / artifacts.TEST_PREDICTIONS, copy_teacher)
    result = evaluate_run(workspace, labeler)[1]
    assert result["student_minus_teacher"]["f1_micro"] == {"value": 0, "interval": [0, 0]}
    assert "may be chance" in result["self_training"]


def test_the_mean_auc_leaves_out_findings_with_too_few_cases(finished):
    classifier = read(finished, artifacts.EVALUATION)["classifier"]
    aucs = {row["label"]: row["auc"] for row in classifier["labels"]}
    assert aucs == {"Pleural Effusion": 1, "Cardiomegaly": 0.5, "Fracture": 0}
    assert classifier["mean_auc"] == 0.75


def test_the_constant_report_is_picked_on_validation(workspace, labeler):
    fracture = schemas.read(workspace / artifacts.TRAIN)[2]["report"]
    rewrite(workspace / artifacts.VALIDATION, lambda rows: [r | {"report": fracture} for r in rows])
    constant = evaluate_run(workspace, labeler)[1]["baselines"]["constant"]
    assert constant["f1_micro"] == pytest.approx(2 * 3 / (60 + 38))


def test_a_constant_teacher_is_delivered_with_warnings(make_run):
    run = make_run(best=lambda n: "The lungs are clear.", best_round=0, open_rounds=())
    result = read(run, artifacts.EVALUATION)
    warnings = " ".join(result["warnings"])
    for phrase in ("no better than its own", "One constant report", "lean to normal", "stock"):
        assert phrase in warnings
    assert result["student_minus_teacher"] is None
    assert headline(result)["teacher_test"] == headline(result)["test"]
    assert read(run, artifacts.AUDIT)["rounds"] == []


def test_the_stages_write_the_same_bytes_twice_and_agree_with_the_command(
    workspace, monkeypatch, capsys
):
    shutil.copy(PARAMS, workspace)
    monkeypatch.chdir(workspace)

    def outs():
        for stage in (evaluate_stage, audit_stage, review_stage):
            stage.main()
        return {path.name: path.read_bytes() for path in artifacts.PAGE.parent.iterdir()}

    assert outs() == outs()
    printed = capsys.readouterr().out
    assert "The drafts follow their studies" in printed and "synthetic" in printed
    assert artifacts.FINDINGS_PLOT.read_text().splitlines()[1].startswith("Pleural Effusion,0.95,")
    metrics = read(workspace, artifacts.METRICS)
    assert metrics["synthetic"] is True
    assert tuple(metrics["test"]) == tuple(metrics["teacher_test"]) == METRIC_KEYS
    evaluate_command(artifacts.PREDICTIONS, artifacts.REFERENCES, as_json=True)
    command = json.loads(capsys.readouterr().out)
    assert metrics["test"] == {key: command[key] for key in METRIC_KEYS}


def test_only_the_audit_needs_the_hidden_reports(workspace, monkeypatch):
    shutil.copy(PARAMS, workspace)
    monkeypatch.chdir(workspace)
    artifacts.HIDDEN.unlink()
    evaluate_stage.main()
    review_stage.main()
    assert "Checked against the hidden reports" in artifacts.PAGE.read_text()


def test_the_audit_tells_kept_pairs_from_dropped_ones(finished):
    first, second = read(finished, artifacts.AUDIT)["rounds"]
    assert (first["kept"]["pairs"], first["dropped"]["pairs"]) == (44, 36)
    assert first["kept"]["correctness"] == pytest.approx(40 / 44)
    assert first["dropped"]["correctness"] == 0
    assert second["kept_minus_dropped"] == {"value": 1, "interval": [1, 1]}
    assert [band["correctness"] for band in second["score_bands"]] == [0, 0, 0.5, 1, 1]
    assert "goes with a more correct report" in second["verdict"]


def test_the_audit_samples_a_large_run_and_accepts_one_without_hidden_reports(
    workspace, labeler, monkeypatch
):
    monkeypatch.setattr(audit, "MAX_STUDIES", 7)
    result = audit.audit_run(workspace, labeler)
    assert (result["hidden_studies"], result["audited_studies"]) == (40, 7)
    assert result["rounds"][1]["kept"]["pairs"] == 7
    rewrite(workspace / artifacts.HIDDEN, lambda rows: [])
    assert audit.audit_run(workspace, labeler)["rounds"] == []


@pytest.mark.parametrize(
    ("slope", "phrase"), [(1, "more correct"), (-1, "less correct"), (0, "no link")]
)
def test_the_audits_correlation_is_spearmans(slope, phrase):
    from scipy.stats import spearmanr

    dice = np.random.default_rng(1)
    shared = dice.integers(0, 3, 200).astype(float)
    score = (slope * shared + dice.normal(size=200)).round(1)
    two = np.full(200, 2.0)
    result = audit.audit_pairs([*map(str, range(200))], score, np.zeros(200), two, two, shared)
    assert result["correlation"]["value"] == pytest.approx(spearmanr(score, shared).statistic)
    assert phrase in result["verdict"]
    assert result["kept"]["correctness"] is None and result["kept_minus_dropped"]["value"] is None
