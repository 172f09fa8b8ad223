"""What the earlier releases stored still opens. Their code is taken from Git's history."""

import json
import os
import subprocess
import sys

import pyarrow.parquet as pq
import pytest
import yaml

from radscribe.core import artifacts, params, schemas
from radscribe.site.calibration import save_copy
from tests.workspaces import ROOT, fork, load_quietly, read_json, run

FORMATS = {"0c9ee61": 1, "a60e0c1": 2}
TRAIN_AND_DRAFT = """
import json, pathlib, sys
import radscribe
from tests import workspaces as w
weights, is_second = pathlib.Path(sys.argv[1]), sys.argv[2] == "2"
changes = {"phantom.studies": 50}
if is_second:
    resnet = str(weights / "resnet")
    probe = {"backbone": resnet, "image_size": 32, "stride": 4}
    changes |= {"@scorer.probe": probe, "@encoder.peers": [resnet]}
folder = w.start(pathlib.Path("run"), w.changed(w.tiny_params(weights), changes))
w.run(folder, w.ALL[: w.ALL.index("predict")])
if is_second:  # It delivers its ensemble, whichever model validation preferred.
    chosen = json.loads((folder / "data/provenance.json").read_text())
    chosen["models"]["best"], chosen["ensemble"] = [chosen["round"], "ensemble"], True
    (folder / "data/provenance.json").write_text(json.dumps(chosen))
model = radscribe.load_model(w.run(folder, ["predict", "evaluate", "deliver"]) / "models/best")
drafts = [model.draft(image) for image in sorted(folder.glob("data/phantom/images/*"))[:6]]
rows = [[d.image, d.report, d.probabilities, d.medclip_score] for d in drafts]
pathlib.Path("drafts.json").write_text(json.dumps(rows))
"""


@pytest.fixture(scope="module", params=FORMATS)
def released(request, tmp_path_factory, tiny_weights):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", request.param], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {request.param}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    environment = os.environ | {"PYTHONPATH": f"{folder / 'pipeline'}{os.pathsep}{folder}"}
    command = [sys.executable, "-c", TRAIN_AND_DRAFT, tiny_weights, str(FORMATS[request.param])]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    saved = read_json(folder / "run", artifacts.BEST / "model.json")
    assert saved["format_version"] == FORMATS[request.param]
    return folder


def test_a_released_model_folder_drafts_as_it_did(released):
    saved = read_json(released / "run", artifacts.BEST / "model.json")
    is_second = saved["format_version"] == 2
    assert not is_second or (saved["ensemble"]["networks"] and saved["ensemble"]["has_probes"])
    model = load_quietly(released / "run" / artifacts.BEST)
    for image, report, probabilities, score in json.loads((released / "drafts.json").read_text()):
        drafted = model.draft(released / image, strict=False)
        assert drafted.probabilities == pytest.approx(probabilities, abs=1e-4)
        assert model._scorer.score([image_vector(model, released / image)], [report]) == [
            pytest.approx(score, abs=1e-3)
        ]
        assert drafted.report == report or not is_second  # The first release's was not grounded.
        default = model.draft(released / image)
        assert (default.findings, default.ruled_out) == ({}, [])  # Neither was ever measured.


def image_vector(model, image):
    predictor, (_, exam) = model._predictor, model._read(image, {})
    return next(predictor.draft([exam])).image_vector


def test_a_released_model_folder_can_be_calibrated(released, tmp_path):
    model = load_quietly(released / "run" / artifacts.BEST)
    model.calibration.rule_out.fill_(0.25)
    save_copy(model.folder, tmp_path / "site", model.calibration, [], "A note.")
    image, _, probabilities, _ = read_json(released, "drafts.json")[0]
    calibrated = load_quietly(tmp_path / "site")
    assert calibrated.thresholds["Edema"].rule_out == 0.25
    assert calibrated.draft(released / image).probabilities == pytest.approx(
        probabilities, abs=1e-4
    )


def test_released_tables_open_whole(released):
    tables = list((released / "run/data").rglob("*.parquet"))
    assert len(tables) > 15
    for path in tables:
        stored = pq.read_table(path)
        assert schemas.read_arrow(path).select(stored.column_names).equals(stored)


def test_released_params_open_and_have_every_key_that_dvc_looks_up(released):
    values = yaml.safe_load((released / "run/params.yaml").read_bytes())
    for stage in yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"].values():
        for key in stage.get("do", stage).get("params", []):
            group = values
            for part in key.split("."):
                assert part in group, key
                group = group[part]
    assert params.load(released / "run/params.yaml").active_profile.encoder.width == 16


def test_a_run_can_start_from_a_released_model(released, finished, tmp_path):
    source = released / "run" / artifacts.BEST
    changes = {"start_from.encoder": str(source), "start_from.scorer": str(source)}
    folder = run(fork(finished, tmp_path / "w", changes), ["encoder", "scorer"])
    for path in (artifacts.ENCODER / "weights.safetensors", artifacts.SCORER_METRICS):
        assert (folder / path).read_bytes() != (finished / path).read_bytes()
