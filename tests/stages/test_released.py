"""What the first release stored still opens. Its code is taken from Git's history."""

import json
import os
import subprocess
import sys

import pytest
import yaml

import radscribe
from radscribe.core import artifacts, params, schemas
from tests.workspaces import ALL, ROOT, fork, run

RELEASE = "0c9ee61"
TRAIN_AND_DRAFT = """
import json, pathlib, sys
import radscribe
from tests import workspaces as w
folder = w.start(pathlib.Path("run"), w.tiny_params(pathlib.Path(sys.argv[1])))
model = radscribe.load_model(w.run(folder, w.ALL[:-2]) / "models/best")
drafts = [model.draft(image) for image in sorted(folder.glob("data/phantom/images/*"))[:6]]
rows = [[d.image, d.report, d.probabilities, d.medclip_score] for d in drafts]
pathlib.Path("drafts.json").write_text(json.dumps(rows))
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory, tiny_weights):
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {RELEASE}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    environment = os.environ | {"PYTHONPATH": f"{folder / 'pipeline'}{os.pathsep}{folder}"}
    command = [sys.executable, "-c", TRAIN_AND_DRAFT, tiny_weights]
    subprocess.run(command, cwd=folder, env=environment, check=True)
    return folder


@pytest.mark.filterwarnings("ignore:.*phantoms")
def test_a_released_model_folder_drafts_as_it_did(released):
    folder = released / "run" / artifacts.BEST
    assert json.loads((folder / "model.json").read_bytes())["format_version"] == 1
    model = radscribe.load_model(folder)
    for image, report, probabilities, score in json.loads((released / "drafts.json").read_text()):
        drafted = model.draft(released / image)
        assert drafted.report == report
        assert drafted.probabilities == pytest.approx(probabilities, abs=1e-5)
        assert drafted.medclip_score == pytest.approx(score, abs=1e-4)


def test_released_tables_open_whole(released):
    import pyarrow.parquet as pq

    tables = list((released / "run/data").rglob("*.parquet"))
    assert len(tables) > 15
    for path in tables:
        stored = pq.read_table(path)
        assert schemas.read_arrow(path).select(stored.column_names).equals(stored)


def test_released_params_have_every_key_that_dvc_looks_up(released):
    values = yaml.safe_load((released / "params.yaml").read_bytes())
    for stage in yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"].values():
        for key in stage.get("do", stage).get("params", []):
            for profile in values["profiles"]:
                group = values
                for part in key.replace("${profile}", profile).split("."):
                    assert part in group, key
                    group = group[part]
    assert params.load(released / "params.yaml").active_profile.features.cut == 8


def test_released_params_train_and_can_start_from_a_released_model(released, tmp_path):
    lender = str(released / "run" / artifacts.BEST)
    folder = fork(released / "run", tmp_path / "w", {"start_from.model": lender})
    (folder / "dvc.yaml").write_bytes((ROOT / "dvc.yaml").read_bytes())
    run(folder, ALL)
    delivered = json.loads((folder / artifacts.BEST / "model.json").read_bytes())
    assert (delivered["format_version"], delivered["ensemble"]) == (2, None)
    assert delivered["provenance"]["borrowed"] == ["the whole of best"]
