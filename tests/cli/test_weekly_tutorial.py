"""docs/weekly.md, command by command, on phantom DICOM files."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pydicom
import pytest
import yaml
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

from benchmarks.local_orthanc import IS_INSTALLED, LocalOrthanc
from radscribe.core import artifacts, schemas
from radscribe.core.tables import write_csv
from radscribe.data.phantom.dataset import make
from tests.workspaces import ROOT, table, tiny_params


def write_exam(folder, number, patient=None):
    phantom, dataset = make(number), pydicom.Dataset()
    dataset.set_pixel_data(phantom.pixels, "MONOCHROME2", 8)
    dataset.update(
        {
            "SOPClassUID": DigitalXRayImageStorageForPresentation,
            "Modality": "DX",
            "StudyInstanceUID": generate_uid(entropy_srcs=[f"study {number}"]),
            "SeriesInstanceUID": generate_uid(),
            "AccessionNumber": f"A{number}",
            "PatientID": patient or f"P{number}",
            "ViewPosition": "PA",
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    dataset.save_as(folder / f"IM{number}", enforce_file_format=True)
    return phantom.report


def write_sheet(path, reports):
    rows = ([accession, text, "final"] for accession, text in reports.items())
    write_csv(path, ["accession", "report", "report_status"], rows)


@pytest.fixture
def orthanc(tmp_path):
    if not IS_INSTALLED:
        pytest.skip("Debian's orthanc and dcmtk are not installed")
    server = LocalOrthanc(tmp_path / "orthanc").start()
    yield server
    server.kill()


def test_the_weekly_tutorial(tmp_path, tiny_weights, orthanc):
    export, incoming, workspace = (tmp_path / one for one in ("export", "incoming", "hospital"))
    reports = {f"A{n}": write_exam(export / "dicom", n) for n in range(130)}
    write_sheet(export / "reports.csv", reports | dict.fromkeys(list(reports)[70:], ""))
    sample, later = tmp_path / "sample", tmp_path / "later.csv"
    sampled = {f"A{n}": write_exam(sample / "dicom", n) for n in range(300, 380)}
    sampled["A380"] = write_exam(sample / "dicom", 380, patient="P100")  # of the training pool
    write_sheet(sample / "reports.csv", sampled)
    write_sheet(later, {f"A{n}": write_exam(incoming, n) for n in range(200, 203)})
    orthanc.send(incoming.iterdir())
    places = {"EXPORT": export, "INCOMING": incoming, "SAMPLE": sample, "REPORTS": later}
    environment = os.environ | {name: str(path) for name, path in places.items()}
    environment["ORTHANC"] = orthanc.url
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = iter(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/weekly.md").read_text(), re.S))

    def next_block(folder=workspace):
        command = ["bash", "-e", "-c", next(blocks)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout + done.stderr

    next_block(tmp_path)
    params = tiny_params(tiny_weights) | {"labeled_fraction": "auto", "max_rounds": 0}
    params["profiles"]["cpu"] = json.loads(json.dumps(params["profiles"]["quick"]))
    (workspace / "params.yaml").write_text(yaml.safe_dump(params))
    next_block()
    test_before = table(workspace, artifacts.TEST)

    assert "Left out: 1 study of patients whom the model was trained" in next_block()
    assert len(schemas.read(tmp_path / "validation/studies.parquet")) == 80
    assert "cross-validation" in next((tmp_path / "site_model").glob("*.md")).read_text()

    orthanc.wait_until_stable()
    next_block()
    shadowed = schemas.read(tmp_path / "shadow/studies.parquet")
    assert sorted(row["study_id"] for row in shadowed if row["labels"]) == ["A200", "A201", "A202"]

    next_block()
    drafts = [json.loads(line) for line in (tmp_path / "drafts.jsonl").read_text().splitlines()]
    assert [row["accession"] for row in drafts] == ["A200", "A201", "A202"]
    assert len(list((tmp_path / "structured_reports").iterdir())) == 3

    next_block()
    with (export / "worklist.csv").open(newline="") as file:
        chosen = list(csv.DictReader(file))
    accessions = {row["accession"] for row in chosen}
    assert len(accessions) == 40
    assert accessions <= set(list(reports)[70:])
    assert all(Path(row["image_path"]).is_file() and "draft" not in row for row in chosen)
    filled = ((row | {"report": reports[row["accession"]]}).values() for row in chosen)
    write_csv(export / "worklist.csv", list(chosen[0]), filled)
    corrected = test_before[0]
    with (export / "reports.csv").open("a") as file:
        file.write(f"{corrected['accession']},There is a large hiatal hernia.,corrected\r\n")
    (tmp_path / "last_week").mkdir()  # as in every week after the first

    compared = next_block()
    assert f"reference since ../last_week was tested (such as {corrected['study_id']})" in compared
    assert accessions <= {study["accession"] for study in table(workspace, artifacts.TRAIN)}
    assert [s["study_id"] for s in table(workspace, artifacts.TEST)] == [
        s["study_id"] for s in test_before
    ]
    assert next(blocks, None) is None
