"""`validate`, with a model whose probability is the brightness of a square."""

import json
import sys
from datetime import date
from types import SimpleNamespace

import duckdb
import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from radscribe import Labeler, cli
from radscribe.api import model as model_module
from radscribe.core.arrays import RowFile
from radscribe.core.tables import write_csv
from radscribe.data.images import pixels
from radscribe.data.sources.entry import Box
from radscribe.evaluation import training_record
from radscribe.models.calibration.thresholds import Thresholds
from radscribe.site import ledger
from radscribe.site.drift import drift
from radscribe.site.figures import figures
from radscribe.site.studies import SiteStudy, box_sides

EFFUSION, SIZE = "Pleural Effusion", 32
THRESHOLDS = {EFFUSION: Thresholds(0.5, 0.2, 0.3)}


def outcome(probability):
    stated = probability > 0.5
    return {
        "report": "Small left pleural effusion." if stated else "The heart size is normal.",
        "reason": None,
        "probabilities": {EFFUSION: probability},
        "findings": [EFFUSION] * stated,
        "ruled_out": [EFFUSION] * (probability < 0.2),
    }


REFUSED = {"report": None, "reason": "a knee", "probabilities": {}, "findings": [], "ruled_out": []}


class SquareModel:
    model_id, synthetic, image_size, thresholds = "square", False, SIZE, THRESHOLDS
    labeler = Labeler()

    def draft_batch(self, studies, on_error):
        levels = [(files[0], Image.open(files[0]).getpixel((0, 0))) for files in studies]
        return [
            SimpleNamespace(
                image=str(file), _details=None, **(outcome(level / 100) if level else REFUSED)
            )
            for file, level in levels
        ]


@pytest.fixture
def square(monkeypatch, tmp_path):
    model = SquareModel()
    monkeypatch.setattr(model_module, "load_model", lambda folder: model)
    monkeypatch.setenv("PATH", str(tmp_path))  # Without Java, METEOR costs no time.
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path)
    return model


@pytest.fixture
def run(square, monkeypatch, capsys):
    def invoke(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["radscribe", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            cli.main()
        out, err = capsys.readouterr()
        assert stopped.value.code == status, err
        return err if status else json.loads(out) if "--json" in arguments else out

    return invoke


def write_site(folder, heading, rows, seed=0):
    """Each row is a probability in percent, of which 0 is refused, a patient and a reference."""
    folder.mkdir()
    random = np.random.default_rng(seed)
    for number, (level, _, _) in enumerate(rows):
        film = random.integers(0, 256, (SIZE, SIZE), np.uint8)
        film[0, 0] = level
        Image.fromarray(film).save(folder / f"{number}.png")
    cells = ([f"{n}.png", "FM"[n % 2], *row[1:]] for n, row in enumerate(rows))
    write_csv(folder / "sheet.csv", ["image", "sex", "patient_id", heading], cells)
    return folder


def effusion(result):
    return next(row for row in result["findings"] if row["finding"] == EFFUSION)


def simulated(count, seed, shift=0.0, **fields):
    """The model is twice as sure as it should be, and `shift` too high in its logits."""
    random = np.random.default_rng(seed)
    logits = random.normal(-1, 1.5, count)
    return [
        SiteStudy(
            f"{seed}-{n}",
            f"{seed}-{n}",
            **{"labels": {EFFUSION: bool(random.random() < expit(logit))}}
            | outcome(float(expit(2 * logit + shift)))
            | fields,
        )
        for n, logit in enumerate(logits)
    ]


def test_labels_alone_give_the_figures_at_both_thresholds(run, tmp_path):
    cases, others = [90] * 12 + [30] * 4 + [10] * 3 + [0], [90] * 2 + [30] * 8 + [10] * 10
    rows = [(level, f"p{n}", int(n < 20)) for n, level in enumerate(cases + others)]
    site = write_site(tmp_path / "site", "Effusion", [*rows, (50, "unknown", "")])
    result = run("validate", site, "--json", "--out", "out")
    row = effusion(result)
    assert (result["studies"], result["left_out"]["without_reference"]) == (40, 1)
    assert (result["no_report_share"], result["no_report_reasons"]) == (1 / 40, {"a knee": 1})
    expected = {"cases": 20, "sensitivity": 0.6, "specificity": 0.9, "ppv": 12 / 14, "npv": 18 / 26}
    expected |= {"rule_out_sensitivity": 0.85, "rule_out_specificity": 0.5, "rule_out_npv": 10 / 13}
    expected["auc"] = roc_auc_score([1] * 19 + [0] * 20, cases[:-1] + others)
    expected["calibration_error"] = (0.6 + 0.4 + 1.7) / 39
    assert {key: row[key] for key in expected} == pytest.approx(expected)
    assert [group["studies"] for group in result["subgroups"]["sex"]] == [20, 20]
    missed = f"labels['{EFFUSION}'] AND '{EFFUSION}' IN ruled_out"
    assert len(duckdb.sql(f"FROM 'out/studies.parquet' WHERE {missed}").fetchall()) == 3
    page = (tmp_path / "out/index.html").read_text()
    assert (page.count("<polyline"), page.count("<img")) == (1, 6)
    assert "0.60 (" in run("validate", site)


def test_reports_are_labelled_whole_and_stay_text_in_the_page(run, tmp_path):
    report = "FINDINGS: Normal heart <script>. IMPRESSION: {} pleural effusion."
    rows = [(90, "a", "Left"), (90, "b", "Right"), (10, "c", "Left"), (10, "d", "No")]
    site = write_site(tmp_path / "site", "report", [(*r[:2], report.format(r[2])) for r in rows])
    result = run("validate", site, "--json", "--out", "out")
    row = effusion(result)
    assert (row["cases"], row["too_few"], row["named_side_accuracy"]) == (3, True, 0.5)
    assert result["text"]["baselines"].keys() == {"constant", "shuffled"}
    assert "<script" not in (tmp_path / "out/index.html").read_text()
    assert f"Too few cases to tell: {EFFUSION} (3)" in run("validate", site)
    assert "takes 19 patients" in run("calibrate", site, "--out", "b", status=1)


def test_training_patients_are_left_out_by_image_or_by_keyed_id(run, tmp_path, monkeypatch):
    rows = [(90, patient, n % 2) for n, patient in enumerate(["x", "x", "0042", "y", "z"])]
    site, folder = write_site(tmp_path / "site", "Effusion", rows), tmp_path / "model"
    folder.mkdir()
    seen = pixels.decode(site / "0.png", SIZE).pixels
    np.save("store.npy", np.stack([seen, seen.T]))
    trained = [
        {"study_id": f"s{n}", "patient_id": patient, "image_rows": [n], "split": "train"}
        for n, patient in enumerate(["another id", "42"])
    ]
    training_record.write(folder, trained, RowFile(tmp_path / "store.npy"))
    result = run("validate", site, "--model", folder, "--json")
    assert (result["left_out"]["trained_on"], result["warnings"]) == (3, [])

    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another user"))
    result = run("validate", site, "--model", folder, "--json")
    assert result["left_out"]["trained_on"] == 2
    assert "Patient ids cannot be checked" in result["warnings"][0]


def test_intervals_count_patients_and_are_never_a_point():
    studies = simulated(100, 0)
    once, tenfold = (effusion(figures(one))["intervals"] for one in (studies, studies * 10))
    assert tenfold["sensitivity"] == once["sensitivity"]
    row = effusion(figures(simulated(100, 0, ruled_out=[])))
    assert row["intervals"]["rule_out_sensitivity"] == [0.025 ** (1 / row["cases"]), 1]


def test_a_box_on_the_images_left_is_on_the_patients_right():
    left, right = (Box(EFFUSION, x, 0.6, 0.2, 0.2) for x in (0.1, 0.7))
    assert box_sides([left, Box("Cardiomegaly", 0.4, 0.4, 0.4, 0.3)]) == {EFFUSION: "right"}
    assert box_sides([left, right]) == {EFFUSION: "bilateral"}


def test_drift_is_flagged_for_each_kind_of_change_and_not_by_chance():
    months = [
        *(simulated(200, seed, month=f"2025-0{seed}") for seed in range(1, 7)),
        simulated(200, 7, shift=2, month="2025-07"),
        simulated(200, 8, month="2025-08", scanner="new"),
        simulated(170, 9, month="2025-09") + simulated(30, 10, month="2025-09", **REFUSED),
        simulated(5, 11, month="2025-10"),
    ]
    rows = drift([study for month in months for study in month])
    statuses = [row["status"] for row in rows]
    assert statuses == [
        "baseline",
        *["stable"] * 5,
        *["drift"] * 3,
        "too few",
    ]
    assert [row["changes"][-1]["measure"] for row in rows[6:9]] == [
        f"probability of {EFFUSION}",
        "scanner new",
        "no report",
    ]


def test_later_reports_are_joined_to_the_ledger(run, tmp_path):
    def row(number, probability, model_id="square"):
        ids = {"orthanc_id": f"o{number}", "accession": f"00{number}", "patient_id": f"p{number}"}
        day = date(2025, 1 + number // 3, 1)
        return ids | {"model_id": model_id, "study_date": day} | outcome(probability)

    ledger.append(tmp_path / "ledger", [row(9, 0.9, "older"), row(1, 0.1)])
    ledger.append(tmp_path / "ledger", [row(1, 0.9), row(2, 0.1), row(3, 0.1), row(4, 0.1)])
    sheet = [[1, "Pleural effusion.", "final"], [2, "No effusion.", "final"]]
    sheet += [[2, "Pleural effusion.", "corrected"], [3, "No effusion.", ""], [7, "Clear.", ""]]
    write_csv(tmp_path / "reports.csv", ["accession", "report", "report_status"], sheet)

    result = run("validate", "reports.csv", "--ledger", "ledger", "--json", "--out", "out")
    assert (result["studies"], result["with_reference"]) == (4, 3)
    assert (result["left_out"]["other_model"], result["left_out"]["not_in_ledger"]) == (1, 1)
    january, february = result["subgroups"]["month"]
    assert (effusion(january)["sensitivity"], effusion(february)["cases"]) == (0.5, 0)
    assert f"{EFFUSION}: 1 missed" in (tmp_path / "out/index.html").read_text()
    assert "2025-02: baseline" in run("validate", "--ledger", "ledger", "--out", "out")
