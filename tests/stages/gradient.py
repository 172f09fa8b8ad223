"""One real training step of the teacher, on a batch that two processes cannot split evenly."""

from contextlib import chdir
from pathlib import Path

from safetensors.torch import save_file

from radscribe.core import params
from radscribe.selftraining.mixture import Mixture
from radscribe.training.loop import fit
from stages.teacher import prepare


def save_gradient(folder, name):
    with chdir(folder):
        trainer, drafter = prepare(params.load())
        schedule = trainer.profile.teacher.model_copy(update={"min_steps": 1, "max_steps": 1})
        trainer.freeze(drafter, schedule)
        fit(
            drafter,
            trainer.data(drafter, Mixture(trainer.train, None, 5, 0, 0), schedule, True),
            schedule,
            pretrained=drafter.encoder.backbone.parameters(),
            validate=float,
            seed=0,
            runtime=trainer.runtime,
            scratch=Path("scratch"),
            name="teacher",
        )
        if trainer.runtime.is_main_process:
            weights = drafter.named_parameters()
            save_file({key: w.grad.contiguous() for key, w in weights if w.grad is not None}, name)


if __name__ == "__main__":
    save_gradient(Path(), "two")
