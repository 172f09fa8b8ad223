import resource
import shutil
import subprocess

import numpy as np
import pydicom
import pytest
from PIL import Image

from radscribe.api.images import InputImage
from radscribe.site.dicom_sr import NOTICE

pytestmark = [pytest.mark.usefixtures("stub"), pytest.mark.filterwarnings("ignore::UserWarning")]
SYNTHETIC = (
    "Warning: The model was trained on synthetic phantoms: its drafts of real images mean nothing."
)
SILENCE = (
    "The model is blind to whatever it has no label for, such as free air or a line's position."
)
BLANK = np.zeros((64, 64), np.uint8)


@pytest.fixture
def write(command, tmp_path):
    def report_of(*images, status=0):
        result = command("draft", *images, "--dicom-sr", tmp_path / "sr")
        assert result[0] == status, result[2]
        (path,) = (tmp_path / "sr").iterdir()
        return pydicom.dcmread(path)

    return report_of


def sections(report):
    return {
        one.ConceptNameCodeSequence[0].CodeMeaning: [
            item.TextValue for item in one.ContentSequence if "TextValue" in item
        ]
        for one in report.ContentSequence
        if one.ValueType == "CONTAINER"
    }


def test_the_report_is_an_unverified_draft_of_its_source_study(write, dicom, stub):
    images = [dicom("a", 0, study=1), dicom("b", 1, study=1, view="LL")]
    report, sources = write(*images), list(map(pydicom.dcmread, images))
    for keyword in ("StudyInstanceUID", "AccessionNumber", "PatientID", "PatientName"):
        assert report[keyword].value == sources[0][keyword].value
    assert (report.PreliminaryFlag, report.VerificationFlag) == ("PRELIMINARY", "UNVERIFIED")
    cited = {one.value for one in report.iterall() if one.keyword == "ReferencedSOPInstanceUID"}
    assert cited == {sources[0].SOPInstanceUID}
    edema = stub.draft([InputImage.of(images[0])]).findings["Edema"]
    probability = f"Probability: edema {edema:.2f}."
    assert sections(report) == {
        "Summary": [
            NOTICE,
            "Read: frontal. Not read: lateral.",
            SYNTHETIC,
            "Warning: The film is unusual.",
            "Model: 0123456789abcdef",
            "Not assessed: Pneumothorax: too few training cases (0).",
            SILENCE,
        ],
        "Findings": [f"Mild edema. No cardiomegaly. {probability}"],
        "Impressions": [f"Edema. {probability}"],
    }


def test_a_corrected_patient_gets_another_report_and_the_same_one_does_not(write, dicom):
    same = {"SOPInstanceUID": "1.2.3", "SeriesInstanceUID": "1.2.4"}
    uids = [write(dicom("a", 0, 1, PatientID=name, **same)).SOPInstanceUID for name in "AAB"]
    assert uids[0] == uids[1] != uids[2]


def test_a_refused_image_has_its_reason_and_no_findings(write, dicom):
    assert sections(write(dicom("a", BLANK, study=1), status=1)) == {
        "Summary": [NOTICE, "No report: The image is blank.", SYNTHETIC]
    }


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="Debian's dicom3tools is not installed")
@pytest.mark.parametrize(
    ("keyword", "given", "expected"),
    [
        ("PatientBirthDate", "Masked", ""),
        ("PatientBirthDate", "00000000", ""),
        ("PatientBirthDate", "1961.03.04", "19610304"),
        ("StudyDate", "20241399", ""),
        ("StudyDate", "2024-01-02", "20240102"),
        ("StudyTime", "10:15:00", "101500"),
        ("StudyTime", "256100", ""),
        ("StudyDescription", "CHEST PA\\LAT", "CHEST PA/LAT"),
        ("StudyDescription", "Thorax\r\n" + "ö" * 70, "Thorax  " + "ö" * 28),
        ("StudyID", "1" * 20, "1" * 16),
        ("ReferringPhysicianName", "A^B\\C^D", "A^B/C^D"),
        ("PatientName", "A^B^^^^^^", "A^B^^^"),
        ("PatientID", "12\\34", "12/34"),
        ("PatientSex", "female", "F"),
        ("PatientSex", "U", ""),
        ("PatientAge", "000Y", None),
    ],
)
def test_a_header_as_scanners_write_it_gives_a_valid_report(write, dicom, keyword, given, expected):
    report = write(dicom("a", 0, study=1, **{keyword: given}))
    assert (report.get(keyword) or None) == (expected or None)
    checked = subprocess.run(["dciodvfy", report.filename], capture_output=True, errors="replace")
    assert "EnhancedSR" in checked.stderr
    assert [line for line in checked.stderr.splitlines() if "Error" in line] == []


def test_an_image_that_cannot_have_a_report_is_named_and_still_drafted(command, dicom, tmp_path):
    images = [tmp_path / "x.png", dicom("a", 0, 1, StudyInstanceUID="../1"), dicom("b", 0, 2)]
    Image.fromarray(pydicom.dcmread(images[2]).pixel_array).save(images[0])
    status, out, err = command("draft", *images, "--json", "--dicom-sr", tmp_path / "sr")
    assert (status, len(out.splitlines()), len(list(tmp_path.rglob("*.sr.dcm")))) == (1, 3, 1)
    assert "x.png: a structured report needs a DICOM image" in err
    assert "a: a structured report needs a valid StudyInstanceUID" in err


def test_a_full_disk_is_one_line_and_keeps_the_earlier_report(command, write, dicom, tmp_path):
    earlier = write(image := dicom("a", 0, study=1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        status, _, err = command("draft", image, "--no-strict", "--dicom-sr", tmp_path / "sr")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (status, err) == (1, f"error: cannot write {earlier.filename}: File too large\n")
    assert [pydicom.dcmread(path) for path in (tmp_path / "sr").iterdir()] == [earlier]


def test_a_missing_extra_is_named(command, monkeypatch, tmp_path):
    monkeypatch.setattr("radscribe.api.extras.find_spec", lambda _: None)
    status, _, err = command("draft", tmp_path, "--dicom-sr", tmp_path)
    assert (status, "pip install 'radscribe[dicom-sr]'" in err) == (1, True)
