"""GPUs are simulated here."""

import pytest
import torch

from radscribe import InputError
from radscribe.core.params import ComputeParams
from radscribe.training import device
from stages.run import stage
from tests.workspaces import ROOT


@pytest.fixture
def gpu_without_kernels(monkeypatch):
    def ones(*shape, device):
        if device != "cpu":
            raise RuntimeError("CUDA error: no kernel image is available\nMore advice")
        return torch.zeros(*shape)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", ones)


def test_a_gpu_without_kernels_is_passed_over_with_the_reason(gpu_without_kernels, capsys):
    assert device.start(ComputeParams()).device.type == "cpu"
    said = capsys.readouterr().err
    assert "no kernel image" in said
    assert "Running on the CPU" in said


def test_a_run_that_asks_for_a_gpu_does_not_fall_back(gpu_without_kernels):
    with pytest.raises(InputError, match=r"no kernel image is available\. .*compute.device=cpu"):
        device.start(ComputeParams(device="cuda"))


def test_float32_is_not_rounded_to_tf32_and_the_runtime_says_what_it_is(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    runtime = device.start(ComputeParams(device="cpu", precision="float32"))
    assert not torch.backends.cudnn.allow_tf32
    assert runtime.description == "the CPU, in float32"


def test_an_unknown_device_is_named():
    with pytest.raises(InputError, match="the device abacus cannot be used"):
        device.choose("abacus")


def test_running_out_of_memory_names_the_param(monkeypatch, capsys):
    def work(_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("sys.argv", ["stages/encoder.py"])
    with pytest.raises(SystemExit):
        stage(work)()
    (line,) = capsys.readouterr().err.splitlines()
    assert "profiles.quick.encoder.training.micro_batch_size" in line
