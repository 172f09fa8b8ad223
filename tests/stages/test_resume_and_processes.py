import math
import os
import shutil
import subprocess
import sys

import pytest
import torch
from filelock import FileLock, Timeout
from safetensors.torch import load_file

from radscribe.core import artifacts
from radscribe.core.errors import InputError
from radscribe.core.params import ComputeParams
from radscribe.models.generators.checking import Checker
from radscribe.models.inference import Predictor
from radscribe.selftraining import pseudo_reports
from radscribe.training import device, loop
from tests.stages.gradient import STAGES, save_gradients
from tests.workspaces import ROOT, contents, edit, fork, run, table


class KilledError(Exception):
    pass


def count_calls(monkeypatch, owner, name, kill_at=None):
    calls, real = [], getattr(owner, name)

    def counted(*arguments, **options):
        calls.append(arguments)
        if len(calls) == kill_at:
            raise KilledError
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


def killed_at_the_third_step(finished, folder, stage, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    steps = count_calls(monkeypatch, loop, "_step", kill_at=3)
    with pytest.raises(KilledError):
        run(fork(finished, folder), [stage])
    return steps


@pytest.mark.parametrize("stage", ["pretrain", "encoder", "scorer", "teacher", "student 1"])
def test_killed_training_goes_on_to_the_same_weights(finished, tmp_path, monkeypatch, stage):
    steps = killed_at_the_third_step(finished, tmp_path / "w", stage, monkeypatch)
    run(tmp_path / "w", [stage])
    assert len(steps) == 3 + 2
    assert contents(tmp_path / "w/models") == contents(finished / "models")
    assert contents(tmp_path / "w/.checkpoints") == {}


@pytest.mark.parametrize("change", ["param", "dep"])
def test_a_stale_checkpoint_is_not_used(finished, tmp_path, monkeypatch, change):
    steps = killed_at_the_third_step(finished, folder := tmp_path / "w", "teacher", monkeypatch)
    if change == "param":
        edit(folder, {"@model.dropout": 0.2})
    else:
        (folder / "phrases/README.md").write_text("changed")
    run(folder, ["teacher"])
    assert len(steps) == 3 + 4


def test_killed_generation_goes_on_from_its_last_whole_shard(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(pseudo_reports, "_SHARD", 8)
    folder = fork(finished, tmp_path / "w", {"@decoding.batch_size": 8})
    path = artifacts.Round(1).generated
    expected = table(run(folder, ["generate 1"]), path)
    (folder / path).unlink()

    shards = count_calls(monkeypatch, Predictor, "draft", kill_at=3)
    with pytest.raises(KilledError):
        run(folder, ["generate 1"])
    assert not (folder / path).exists()
    for pair, before in zip(table(run(folder, ["generate 1"]), path), expected, strict=True):
        assert pair == before | {"log_prob": pytest.approx(before["log_prob"], abs=1e-3)}
    assert len(shards) == math.ceil(len(expected) / 3 / 8) + 1


def test_a_loss_that_is_not_finite_stops_with_a_message(finished, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(fork(finished, tmp_path / "w", {"@teacher.learning_rate": 1e30}), ["teacher"])
    assert "the loss is not finite" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="loaders are forked")
def test_batches_from_loaders_give_the_same_weights(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(device.Runtime, "spare_cores", 2)
    collated = count_calls(monkeypatch, loop._MicroBatches, "__getitem__")
    folder = run(fork(finished, tmp_path / "w"), ["scorer", "student 1"])
    assert collated == []
    assert contents(folder / "models") == contents(finished / "models")


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked")
def test_sentences_checked_on_spare_cores_give_the_same_pairs(finished, tmp_path, monkeypatch):
    monkeypatch.setattr(device.Runtime, "spare_cores", 2)
    checked_here, path = count_calls(monkeypatch, Checker, "check"), artifacts.Round(1).generated
    (fork(finished, folder := tmp_path / "w") / path).unlink()
    assert table(run(folder, ["generate 1"]), path) == table(finished, path)
    assert checked_here == []


def test_more_processes_than_gpus_are_refused(monkeypatch):
    monkeypatch.setattr(device, "choose", lambda _: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    with pytest.raises(InputError, match=r"compute.processes is 4, .* has 3"):
        device.start(ComputeParams(processes=4))


def test_more_processes_than_examples_are_refused(finished, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(device, "start", lambda _: device.Runtime(processes=5))
    with pytest.raises(SystemExit):
        run(fork(finished, tmp_path / "w"), ["encoder"])
    assert "encoder: a batch_size of 4 cannot feed 5 processes" in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="needs two GPUs, or none")
def test_two_processes_agree_with_one(finished, tmp_path):
    schedules = ("pretrain.training", "encoder.training", "scorer.training", "teacher")
    changes = {f"@{schedule}.batch_size": 5 for schedule in schedules}
    folder = fork(finished, tmp_path / "w", changes | {"@decoding.batch_size": 8})
    save_gradients(folder, "one")
    this, probe = artifacts.Round(1), artifacts.MEMBERS / "probes-0/weights.safetensors"
    for path in (this.generated, this.scored, probe):
        (folder / path).unlink()
    shutil.rmtree(folder / artifacts.CACHE)

    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *torchrun, "--nproc-per-node=2", "-m", "tests.stages.gradient"]
    environment = os.environ | {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'pipeline'}"}
    subprocess.run(command, cwd=folder, env=environment, check=True)

    for stage in STAGES:
        one, two = (load_file(folder / f"{name} {stage}") for name in ("one", "two"))
        assert sum(bool(value.any()) for value in one.values()) > 20
        torch.testing.assert_close(two, one, atol=1e-4, rtol=1e-3, msg=stage)
    one, two = load_file(finished / probe), load_file(folder / probe)
    torch.testing.assert_close(two, one, atol=1e-3, rtol=1e-3)
    for shared, alone in zip(table(folder, this.scored), table(finished, this.scored), strict=True):
        assert (shared["study_id"], shared["beam"]) == (alone["study_id"], alone["beam"])
        assert shared["log_prob"] == pytest.approx(alone["log_prob"], abs=0.01)
    assert contents(folder / artifacts.PRETRAINED) != contents(finished / artifacts.PRETRAINED)


def test_a_stage_starts_its_own_processes(finished, tmp_path, monkeypatch):
    commands = []
    monkeypatch.setattr(subprocess, "call", lambda command: commands.append(command) or 0)
    folder = fork(finished, tmp_path / "w", {"compute.processes": 2})
    for stage in ("pretrain", "student 1"):
        with pytest.raises(SystemExit):
            run(folder, [stage])
        assert " ".join(commands[-1]).endswith(f"--nproc-per-node=2 -m stages.{stage}")


def test_two_experiments_take_turns_at_a_stage_that_they_share(finished, tmp_path, monkeypatch):
    def generate(*arguments):
        (lock,) = (tmp_path / "w/.cache/locks").glob("generate-1-*")
        with pytest.raises(Timeout):
            FileLock(lock).acquire(blocking=False)
        real(*arguments)

    real = pseudo_reports.generate
    monkeypatch.setattr(pseudo_reports, "generate", generate)
    shutil.rmtree(fork(finished, folder := tmp_path / "w") / artifacts.CACHE)
    run(folder, ["generate 1"])
