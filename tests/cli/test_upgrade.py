"""Workspaces and params of each release, taken from Git's history."""

import copy
import subprocess
from pathlib import Path

import pytest
import yaml

from radscribe import InputError
from radscribe.cli import workspace
from radscribe.cli.upgrade import upgrade
from radscribe.core.params import load
from tests.workspaces import ROOT, changed, contents

OWN = {
    "dataset": "table",
    "data_root": "/data/Röntgen.csv",
    "profile": "cpu",
    "tau": 0.8,
    "pools": ["/data/nih"],
    "pretrain_on_pool_labels": True,
    "source.columns.study_id": "No",
    "profiles.cpu.images.size": 256,
    "profiles.cpu.features.pool_views": 3,
    "profiles.cpu.student.learning_rate": 0.00002,
}


@pytest.fixture(params=["0c9ee61", "a60e0c1", "8f6b4f3"])
def released(request, tmp_path):
    names = ["dvc.yaml", "params.yaml", "stages", "pipeline", "phrases", ".gitignore"]
    command = ["git", "archive", request.param, *names]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks commit {request.param}")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=tmp_path, check=True)
    (tmp_path / workspace.STAMP).write_text("0.1.0\n")
    workspace.git(tmp_path, "init")
    workspace.commit(tmp_path, ["."], "Start a radscribe 0.1.0 workspace")
    return tmp_path


def edited(folder, changes):
    path = folder / "params.yaml"
    path.write_text(yaml.safe_dump(changed(yaml.safe_load(path.read_bytes()), changes)))
    return path


def upgraded_params(folder, changes):
    upgrade(path := edited(folder, changes))
    return load(path)


def files(folder):
    return {name: data for name, data in contents(folder).items() if not name.startswith(".git/")}


def test_unedited_params_get_todays_defaults(released):
    with pytest.raises(InputError, match="Run `radscribe upgrade`"):
        load(released / "params.yaml")
    before = (released / "params.yaml").read_bytes()
    assert upgraded_params(released, {}) == load(ROOT / "params.yaml")
    assert yaml.safe_load((released / "params.yaml.before-upgrade-1").read_bytes()) == (
        yaml.safe_load(before)
    )


def test_switches_that_have_a_successor_are_carried_to_it(released):
    changes = {"profile": "cpu", "profiles.cpu.decoding.use_clinical": True}
    read = upgraded_params(released, changes | {"profiles.cpu.decoding.diverse_candidates": False})
    assert read.active_profile.teacher.inputs == read.active_profile.student.inputs == ["clinical"]
    assert not read.part("methods", "distill").reverse_decisions


def test_a_users_own_profiles_and_scorer_are_kept(released):
    profiles = yaml.safe_load((released / "params.yaml").read_bytes())["profiles"]
    changes = {f"profiles.my_{name}": copy.deepcopy(one) for name, one in profiles.items()}
    changes |= {"profiles.cpu.scorer.probe": None, "profiles.cpu.scorer.backbone": "resnet34"}
    changes |= {"profiles.gpu.scorer.checkpoint": "local-dir:clip"}
    changes |= {"profiles.gpu.features.probes.mine": {"backbone": "resnet34", "image_size": 96}}
    read = upgraded_params(released, changes).profiles
    for name, one in profiles.items():
        assert read[f"my_{name}"].teacher.batch_size == one["teacher"].get("batch_size", 16)
    scorer = read["cpu"].scorer
    assert (scorer.probe, scorer.backbone, scorer.image_size) == (None, "resnet34", 128)
    assert read["gpu"].probes["mine"].image_size == 96
    assert read["gpu"].scorer.checkpoint == "local-dir:clip"


def test_an_upgrade_keeps_values_and_edits_and_says_so(released, capsys):
    edited(released, OWN)
    (released / "stages/score.py").write_text("committed")
    workspace.commit(released, ["stages"], "Change a stage")
    (released / "stages/mine.py").write_text("untracked")
    (released / "phrases/mine.txt").write_text("phrase")
    upgrade(released)

    after = load(released / "params.yaml")
    assert after.active_profile.student.learning_rate == 0.00002
    assert (after.tau, after.pretrain_on, after.source.columns.study_id) == (
        0.8,
        ["/data/nih"],
        "No",
    )
    assert after.active_profile.images.size == 256
    said = capsys.readouterr().out
    for line in ("Kept tau: 0.8", "Dropped profiles.cpu.features.pool_views: 3", "stages/mine.py"):
        assert line in said
    assert said.count("You had changed") == 2
    assert (released / "before-upgrade-1/stages/score.py").read_text() == "committed"
    assert (released / "before-upgrade-1/stages/mine.py").read_text() == "untracked"
    assert (released / "stages/score.py").read_bytes() == (ROOT / "stages/score.py").read_bytes()
    assert workspace.git(released, "status", "--short") == "?? phrases/mine.txt\n"

    upgraded = files(released)
    upgrade(released)
    assert "up to date" in capsys.readouterr().out
    assert files(released) == upgraded


def test_a_mistake_in_params_is_named_and_nothing_changes(released):
    edited(released, {"taus": 1})
    before = files(released)
    with pytest.raises(InputError, match="taus: there is no such param"):
        upgrade(released)
    assert files(released) == before


def test_a_failed_upgrade_puts_everything_back(released, monkeypatch):
    def rename(source, target):
        if source.parent.name.startswith(".upgrade") and source.name == "params.yaml":
            raise OSError(28, "No space left on device")
        return real(source, target)

    real, before = Path.rename, files(released)
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(InputError, match="No space left"):
        upgrade(released)
    assert files(released) == before
