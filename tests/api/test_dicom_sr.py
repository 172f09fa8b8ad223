import json
import os
import shutil
import socket
import subprocess
import time

import httpx2
import numpy as np
import pydicom
import pytest

from radscribe.api.dicom_sr import NOTICE

ORTHANC = shutil.which("Orthanc", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")


@pytest.fixture
def written(command, model_folder, dicom, tmp_path):
    """A study whose frontal image is blank, its JSON row and its structured report."""
    images = [dicom("a", np.zeros((64, 64), np.uint8), study=1), dicom("b", 1, study=1, view="LL")]
    status, out, err = command(
        "draft", *images, "--model", model_folder, "--json", "--dicom-sr", tmp_path / "sr"
    )
    assert status == 0, err
    (report,) = (tmp_path / "sr").iterdir()
    return images, json.loads(out), report


@pytest.fixture
def orthanc(tmp_path):
    if not ORTHANC:
        pytest.skip("Orthanc is not installed (Debian's orthanc)")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings = {
        "StorageDirectory": str(tmp_path / "archive"),
        "HttpPort": port,
        # Orthanc 1.10 has no setting for its address, but with this it serves loopback alone.
        "RemoteAccessAllowed": False,
        "DicomServerEnabled": False,
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    log = tmp_path / "orthanc.log"
    with log.open("w") as file:
        server = subprocess.Popen([ORTHANC, tmp_path / "orthanc.json"], stderr=file)
    try:
        while "Orthanc has started" not in log.read_text():
            assert server.poll() is None, log.read_text()
            time.sleep(0.1)
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as api:
            yield api
    finally:
        server.kill()
        server.wait()


def test_the_report_is_an_unverified_draft_of_its_source_study(written):
    images, row, path = written
    report, sources = pydicom.dcmread(path), list(map(pydicom.dcmread, images))
    for keyword in ("StudyInstanceUID", "AccessionNumber", "PatientID", "PatientName"):
        assert report[keyword].value == sources[0][keyword].value
    assert (report.PreliminaryFlag, report.VerificationFlag) == ("PRELIMINARY", "UNVERIFIED")

    def values(keyword):
        return [one.value for one in report.iterall() if one.keyword == keyword]

    assert set(values("ReferencedSOPInstanceUID")) == {one.SOPInstanceUID for one in sources}
    assert "Device" in values("CodeMeaning")
    expected = [NOTICE, row["report"], row["impression"], row["model_id"], row["warnings"][0]]
    expected += [f"Not assessed: {name}: {why}" for name, why in row["not_assessed"].items()]
    assert [one for one in expected if one not in "\n".join(values("TextValue"))] == []


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="Debian's dicom3tools is not installed")
def test_dciodvfy_finds_no_error(written):
    checked = subprocess.run(["dciodvfy", written[2]], capture_output=True, errors="replace")
    assert "EnhancedSR" in checked.stderr
    assert [line for line in checked.stderr.splitlines() if "Error" in line] == []


def test_orthanc_files_the_report_under_its_study(orthanc, written):
    images, row, report = written
    for path in (*images, report):
        assert orthanc.post("/instances", content=path.read_bytes()).json()["Status"] == "Success"
    query = {"Level": "Study", "Query": {"StudyInstanceUID": row["study_uid"]}}
    (study,) = orthanc.post("/tools/find", json=query).json()
    series = orthanc.get(f"/studies/{study}/series").json()
    assert sorted(one["MainDicomTags"]["Modality"] for one in series) == ["DX", "DX", "SR"]


def test_a_second_run_passes_over_the_report_and_keeps_its_uid(command, model_folder, dicom):
    incoming, uids = dicom("a", 0, study=1).parent, set()
    for _ in range(2):
        status, out, _ = command("draft", incoming, "--model", model_folder, "--dicom-sr", incoming)
        assert (status, out.count("MedCLIPScore")) == (0, 1)
        (report,) = incoming.glob("*.sr.dcm")
        uids.add(pydicom.dcmread(report).SOPInstanceUID)
    assert len(uids) == 1


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_an_image_that_cannot_have_a_report_is_named_and_still_drafted(
    command, model_folder, films, dicom, tmp_path
):
    images = [films[0], dicom("a", 0, study=1, StudyInstanceUID="../1"), dicom("b", 0, study=2)]
    images.append(dicom("c", 0, study=3, StudyDate="20241399"))
    status, out, err = command(
        "draft", *images, "--model", model_folder, "--json", "--dicom-sr", tmp_path / "sr"
    )
    assert (status, len(out.splitlines()), len(list(tmp_path.rglob("*.sr.dcm")))) == (1, 4, 1)
    assert f"{films[0]}: a structured report needs a DICOM image" in err
    assert "a: a structured report needs a valid StudyInstanceUID" in err
    assert "c: no structured report can be made" in err


def test_a_missing_extra_is_named(command, films, monkeypatch, tmp_path):
    monkeypatch.setattr("radscribe.api.extras.find_spec", lambda _: None)
    status, _, err = command("draft", films[0], "--dicom-sr", tmp_path)
    assert status == 1
    assert "pip install 'radscribe[dicom-sr]'" in err
