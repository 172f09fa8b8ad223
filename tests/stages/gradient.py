"""One real training step of each model, on a batch that two processes cannot split evenly."""

from contextlib import suppress
from pathlib import Path
from unittest import mock

import torch
from safetensors.torch import save_file

from radscribe.models.scorer.training import ScorerObjective
from radscribe.selftraining import pseudo_reports
from radscribe.training import loop
from tests.workspaces import run

STAGES = ("pretrain", "encoder", "scorer", "teacher", "student 1")
SHARED = ("generate 1", "score 1", "teacher", "pretrain")
"""The stages that the two processes then run to their end."""


class SteppedError(Exception):
    pass


def save_gradients(folder, name):
    step = loop._step

    def step_and_save(forward, batch, optimizer, runtime, where):
        model = getattr(forward, "module", forward)
        model.eval()  # Each process has its own dropout and batch statistics.
        step(forward, batch, optimizer, runtime, where)
        if runtime.is_main_process:
            found = {
                k: w.grad.contiguous() for k, w in model.named_parameters() if w.grad is not None
            }
            save_file(found, f"{name} {stage}")
        raise SteppedError

    def every_pair(self, images, reports, same_text):
        """In place of the matching loss, whose negatives each process draws at random."""
        return self.scorer.match_logits(images, reports[: len(images)]).square().mean()

    with (
        mock.patch.object(loop, "_step", step_and_save),
        mock.patch.object(ScorerObjective, "_matching_loss", every_pair),
    ):
        for stage in STAGES:
            with suppress(SteppedError):
                run(folder, [stage])


if __name__ == "__main__":
    save_gradients(Path(), "two")
    with mock.patch.object(pseudo_reports, "_SHARD", 8):
        for stage in SHARED:
            run(Path(), [stage])
            torch.distributed.barrier()
