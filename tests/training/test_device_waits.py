"""Counts waits for a GPU on a stand-in, which cannot be undone and so runs in its own process."""

import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
import torch

from radscribe.core.params.profile import Schedule
from radscribe.models.generators.decoder import Decoder
from radscribe.training import loop
from radscribe.training.device import Runtime
from radscribe.training.loop import TrainingData, fit

STAND_IN = Path(__file__).parents[3] / "shared/standin_device.py"


class Writer(Decoder):
    def forward(self, *inputs):
        if not isinstance(batch := inputs[0], dict):
            return super().forward(*inputs)
        return {"words": self.loss(batch["ids"], batch["memory"], batch["memory"][..., 0] < 2)}


def collate(rows, _):
    return {"ids": torch.randint(9, (len(rows), 6)), "memory": torch.rand(len(rows), 3, 8)}


def train(steps, scratch, micro_batch_size):
    rates = {"learning_rate": 0.1, "backbone_learning_rate": 0, "checks": 1}
    sizes = {"batch_size": 12, "micro_batch_size": micro_batch_size}
    fit(
        Writer(9, 8, 1, 2, 8, 6),
        TrainingData(steps, lambda _: range(12), collate),
        Schedule(epochs=1, min_steps=steps, max_steps=steps, **rates, **sizes),
        pretrained=[],
        validate=lambda: None,
        seed=0,
        runtime=Runtime(torch.device("cuda", 0)),
        scratch=scratch,
        name="decoder",
    )


def largest_micro_batch(gpu_bytes, scratch):
    with (
        mock.patch.object(Runtime, "gpu_bytes", gpu_bytes),
        mock.patch.object(loop, "_step") as step,
    ):
        train(1, scratch, None)
    sizes = [len(batch["ids"]) for batch in step.call_args.args[1]]
    assert sum(sizes) == 12
    return max(sizes)


@pytest.mark.slow
@pytest.mark.skipif(not STAND_IN.exists(), reason="needs the stand-in for a GPU")
def test_a_step_waits_once_and_its_micro_batches_follow_the_memory(tmp_path):
    printed = subprocess.check_output([sys.executable, __file__, tmp_path], text=True)
    after_two_steps, after_five, least, some, plenty = map(int, printed.split())
    assert after_five - after_two_steps == 3
    assert 2 == least < some < plenty == 12


if __name__ == "__main__":
    sys.path.append(str(STAND_IN.parent))
    import standin_device

    standin_device.install()
    Runtime.spare_cores = 0
    for count in (2, 5):
        standin_device.SYNCS.clear()
        train(count, Path(sys.argv[1]), 4)
        print(standin_device.SYNCS.total())
    for memory in (1, 80_000, 10**9):
        print(largest_micro_batch(memory, Path(sys.argv[1])), flush=True)
    os._exit(0)  # The stand-in patches torch with memory that Python frees while it shuts down.
