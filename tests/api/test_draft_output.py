import json
import os

import numpy as np
import pytest

from radscribe.api.draft import SYNTHETIC

pytestmark = pytest.mark.usefixtures("stub")


def test_the_text_shows_all_three_outcomes(command, dicom):
    status, out, _ = command("draft", dicom("a", 0, study=1))
    lines = [line.strip() for line in out.splitlines()]
    assert (status, lines[1:3]) == (0, ["Mild edema.", "Impression: Edema."])
    assert lines[3].startswith("Findings: Edema (0.")
    assert lines[4:6] == ["Not ruled out: Pneumothorax.", "Ruled out: Cardiomegaly."]
    assert f"Warning: {SYNTHETIC}" in lines


@pytest.mark.parametrize("flags", [[], ["--strict"], ["--no-strict"]])
def test_a_draft_is_strict_unless_told_otherwise(command, dicom, flags):
    row = json.loads(command("draft", dicom("a", 0, study=1), "--json", *flags)[1])
    assert ("No pneumothorax" in row["report"]) == (flags == ["--no-strict"])
    assert (row["probabilities"]["Pneumothorax"], row["synthetic"]) == (0.2, True)


def test_a_refused_image_has_a_row_without_a_report_and_fails_the_run(command, dicom, tmp_path):
    blank, _ = dicom("a", np.zeros((64, 64), np.uint8), study=1), dicom("b", 0, study=2)
    status, out, err = command("draft", blank.parent, "--json")
    refused, drafted = map(json.loads, out.splitlines())
    assert (status, err) == (1, f"error: {blank}: no report: The image is blank.\n")
    assert (refused["report"], refused["reason"]) == (None, "The image is blank.")
    assert (drafted["report"], drafted["reason"]) == ("Mild edema.", None)
    status, out, _ = command("draft", blank, "--attention", tmp_path / "maps")
    assert (status, "No report: The image is blank." in out, "Findings" in out) == (1, True, False)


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
