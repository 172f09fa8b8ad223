"""Every stage that uses a device, on a stand-in for a GPU that raises on tensors of mixed devices.

The stand-in cannot be undone, so this file runs itself in another process.
"""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from radscribe.core import artifacts
from tests.workspaces import RESULTS, ROOT, ROUNDS, TEACHER, fork, read_json, run

STAND_IN = ROOT.parent / "shared/standin_device.py"
ROUND = ROUNDS[:4]
STAGES = {
    "distill": ["outside", "pretrain", "labels", *TEACHER, "scorer", *ROUNDS, *RESULTS[:2]],
    "remote": ["scorer", "teacher", *ROUND],
    "zhou": ["teacher", *ROUND],
}


@pytest.mark.skipif(not STAND_IN.exists(), reason="needs the stand-in for a GPU")
def test_each_method_and_generator_stays_on_the_device_and_waits_once_a_step(
    finished, tiny_weights, tmp_path
):
    probe = {"backbone": str(tiny_weights / "resnet"), "image_size": 32, "stride": 4}
    (tmp_path / "table.csv").write_text("image,Edema\ns00001.png,0.9\ns00002.png,0.1\n")
    advisers = {"chest_model": probe["backbone"], "outside_models": [str(tmp_path / "table.csv")]}
    advisers["members.chest_model.image_size"] = 32
    arms = {
        "distill": {"@scorer.probe": probe, **advisers},
        "remote": {"method": "remote"},
        "zhou": {"generator": "hierarchical", "@model.lstm_step_factor": 1},
    }
    short = {"@student.micro_batch_size": 4}
    short |= {f"@{name}.max_steps": 1 for name in ("pretrain.training", "teacher")}
    short |= {"@student.max_steps": 2}
    for name, changes in arms.items():
        changes |= short | {"compute.device": "cuda", "@model.max_tokens": 8}
        fork(finished, tmp_path / name, changes)
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'pipeline'}"}
    subprocess.run([sys.executable, __file__, tmp_path], env=environment, check=True)
    for name in arms:
        assert "stand-in" in read_json(tmp_path / name, artifacts.Round(1).validation)["device"]
        waits = read_json(tmp_path / name, "waits.json")
        assert len(waits) == 1, f"{name} waits at {waits}"


if __name__ == "__main__":
    from radscribe.training import loop
    from radscribe.training.device import Runtime

    def counted_step(*arguments):
        stand_in.SYNCS.clear()
        real_step(*arguments)
        if arguments[-1] == "student, step 2":
            Path("waits.json").write_text(json.dumps([*stand_in.SYNCS.elements()]))

    sys.path.append(str(STAND_IN.parent))
    (stand_in := import_module("standin_device")).install()
    real_step, loop._step = loop._step, counted_step
    Runtime.spare_cores = 0  # Another test covers the forked loaders.
    for name, stages in STAGES.items():
        run(Path(sys.argv[1], name), stages)
    os._exit(0)  # The stand-in patches torch with memory that Python frees while it shuts down.
