"""docs/weekly.md, command by command, on phantom DICOM files."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pydicom
import yaml
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

from radscribe.core import artifacts
from radscribe.core.tables import write_csv
from radscribe.data.phantom.dataset import make
from tests.workspaces import ROOT, table, tiny_params


def write_exam(folder, number):
    phantom, dataset = make(number), pydicom.Dataset()
    dataset.set_pixel_data(phantom.pixels, "MONOCHROME2", 8)
    dataset.update(
        {
            "SOPClassUID": DigitalXRayImageStorageForPresentation,
            "Modality": "DX",
            "StudyInstanceUID": generate_uid(entropy_srcs=[f"study {number}"]),
            "SeriesInstanceUID": generate_uid(),
            "AccessionNumber": f"A{number}",
            "PatientID": f"P{number}",
            "ViewPosition": "PA",
        }
    )
    folder.mkdir(parents=True, exist_ok=True)
    dataset.save_as(folder / f"IM{number}", enforce_file_format=True)
    return phantom.report


def test_the_weekly_tutorial(tmp_path, tiny_weights):
    export, incoming, workspace = (tmp_path / one for one in ("export", "incoming", "hospital"))
    reports = {f"A{n}": write_exam(export / "dicom", n) for n in range(130)}
    sheet = ([accession, text * (n < 70)] for n, (accession, text) in enumerate(reports.items()))
    write_csv(export / "reports.csv", ["accession", "report"], sheet)
    for number in range(200, 203):
        write_exam(incoming, number)
    environment = os.environ | {"EXPORT": str(export), "INCOMING": str(incoming)}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    blocks = iter(re.findall(r"```sh\n(.*?)```", (ROOT / "docs/weekly.md").read_text(), re.S))

    def next_block(folder=workspace):
        command = ["bash", "-e", "-c", next(blocks)]
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    next_block(tmp_path)
    params = tiny_params(tiny_weights) | {"labeled_fraction": "auto", "max_rounds": 0}
    params["profiles"]["cpu"] = json.loads(json.dumps(params["profiles"]["quick"]))
    (workspace / "params.yaml").write_text(yaml.safe_dump(params))
    next_block(), next_block()
    test_before = table(workspace, artifacts.TEST)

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
    assert all(Path(row["image_path"]).is_file() and row["draft"] for row in chosen)
    filled = ((row | {"report": reports[row["accession"]]}).values() for row in chosen)
    write_csv(export / "worklist.csv", list(chosen[0]), filled)

    compared = next_block()
    assert accessions <= {study["accession"] for study in table(workspace, artifacts.TRAIN)}
    assert [s["study_id"] for s in table(workspace, artifacts.TEST)] == [
        s["study_id"] for s in test_before
    ]
    assert "last_week" in compared
    assert next(blocks, None) is None
