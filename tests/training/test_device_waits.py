"""Counts waits for a GPU on a stand-in, which cannot be undone and so runs in its own process."""

import subprocess
import sys
from pathlib import Path

import pytest
import torch

from radscribe.core.params.profile import Schedule
from radscribe.models.generators.decoder import Decoder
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


def train(steps, scratch):
    rates = {"learning_rate": 0.1, "backbone_learning_rate": 0, "checks": 1}
    sizes = {"batch_size": 12, "micro_batch_size": 4}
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


@pytest.mark.slow
@pytest.mark.skipif(not STAND_IN.exists(), reason="needs the stand-in for a GPU")
def test_a_step_of_several_micro_batches_waits_once(tmp_path):
    waits = subprocess.check_output([sys.executable, __file__, tmp_path], text=True)
    after_two_steps, after_five = map(int, waits.split())
    assert after_five - after_two_steps == 3


if __name__ == "__main__":
    sys.path.append(str(STAND_IN.parent))
    import standin_device

    standin_device.install()
    for count in (2, 5):
        standin_device.SYNCS.clear()
        train(count, Path(sys.argv[1]))
        print(standin_device.SYNCS.total())
