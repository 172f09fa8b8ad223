import json
import os

import numpy as np
import pytest

pytestmark = pytest.mark.usefixtures("stub")
SYNTHETIC = (
    "Warning: The model was trained on synthetic phantoms: its drafts of real images mean nothing."
)
REPORT = "Mild edema. No cardiomegaly. [No pneumothorax.]"


def test_the_text_shows_the_report_first_and_the_models_facts_once(command, dicom):
    status, out, _ = command("draft", dicom("a", 0, study=1), dicom("b", 1, study=2))
    lines = [line.strip() for line in out.splitlines()]
    assert (status, lines[1:4]) == (0, [f"FINDINGS: {REPORT}", "IMPRESSION: Edema.", ""])
    assert lines[4].startswith("Stated: edema 0.")
    assert lines[5] == "Check: atelectasis 0.30."
    assert lines[6].startswith("Priority (chance of an acute finding) 0.70.")
    assert (lines.count(SYNTHETIC), out.count("Not assessed")) == (2, 1)
    assert "Not ruled out" not in out


@pytest.mark.parametrize("flags", [[], ["--strict"], ["--no-strict"]])
def test_a_draft_is_strict_unless_told_otherwise(command, dicom, flags):
    row = json.loads(command("draft", dicom("a", 0, study=1), "--json", *flags)[1])
    assert (row["report"] == REPORT) == (flags != ["--no-strict"])
    assert row["sentences"][0] == {"text": "Mild edema.", "section": "findings", "basis": "found"}
    assert (row["probabilities"]["Pneumothorax"], row["synthetic"]) == (0.2, True)


def test_a_refused_image_has_a_row_without_a_report_and_fails_the_run(command, dicom, tmp_path):
    blank, _ = dicom("a", np.zeros((64, 64), np.uint8), study=1), dicom("b", 0, study=2)
    status, out, err = command("draft", blank.parent, "--json")
    refused, drafted = map(json.loads, out.splitlines())
    assert (status, err) == (1, f"error: {blank}: no report: The image is blank.\n")
    assert (refused["report"], refused["reason"]) == (None, "The image is blank.")
    assert (drafted["report"], drafted["reason"]) == (REPORT, None)
    status, out, _ = command("draft", blank, "--attention", tmp_path / "maps")
    assert (status, "No report: The image is blank." in out, "FINDINGS" in out) == (1, True, False)


def test_a_bad_file_or_folder_is_named_and_the_rest_drafted(command, dicom, monkeypatch):
    incoming = dicom("locked/a", 0, study=1).parents[1]
    dicom("open/b", 1, study=2)
    (incoming / "IM0001").touch()
    scandir = os.scandir

    def refuse_one(path):  # The folder's mode would not stop root.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse_one)
    status, out, err = command("draft", incoming, "--json")
    assert (status, json.loads(out)["image"]) == (1, str(incoming / "open/b"))
    assert "locked cannot be listed" in err
    assert "IM0001: corrupt" in err


@pytest.mark.parametrize("option", ["--attention", "--dicom-sr"])
def test_no_patients_data_is_written_into_a_model_folder(command, dicom, tmp_path, option):
    (model := tmp_path / "model").mkdir()
    (model / "model.json").write_text("{}")
    status, _, err = command("draft", dicom("a", 0, study=1), option, model / "out")
    assert (status, "is a model folder" in err, (model / "out").exists()) == (1, True, False)
