"""The training loop of the encoder, the scorer and every generator.

A model's `forward` takes a batch and returns its named losses, each a mean over the examples.
Everything random is seeded by the step, so a resumed run ends with the same weights.
"""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from radscribe.core.errors import InputError
from radscribe.core.params.profile import Schedule
from radscribe.core.progress import say, track
from radscribe.training import checkpoint
from radscribe.training.device import Runtime

Batch = dict[str, Tensor]
Example = TypeVar("Example")
CHECKPOINT_SECONDS = 60.0
_MAX_GRADIENT_NORM = 5.0


@dataclass(frozen=True)
class Lessons(Generic[Example]):
    """What a model is taught."""

    steps: int
    draw: Callable[[int], Sequence[Example]]
    """A step's examples, for all processes together."""
    collate: Callable[[Sequence[Example], list[np.random.Generator]], Batch]
    """Some of them as tensors; each brings its own random numbers."""


def shuffled(count: int, step: int, size: int, seed: int) -> NDArray[np.int64]:
    """A step's `size` indices from an endless row of shuffles of `range(count)`."""
    first, last = step * size // count, ((step + 1) * size - 1) // count
    epochs = [np.random.default_rng([seed, n]).permutation(count) for n in range(first, last + 1)]
    start = step * size - first * count
    return np.concatenate(epochs)[start : start + size]


class _Steps(Dataset[Batch], Generic[Example]):
    def __init__(self, lessons: Lessons[Example], seed: int, runtime: Runtime) -> None:
        self.lessons, self.seed, self.runtime = lessons, seed, runtime

    def __getitem__(self, step: int) -> Batch:
        examples, processes = self.lessons.draw(step), self.runtime.processes
        mine = range(len(examples))[self.runtime.rank :: processes]
        rngs = [np.random.default_rng([self.seed, step, i]) for i in mine]
        batch = self.lessons.collate([examples[i] for i in mine], rngs)
        # Processes' gradients are averaged, so one with more examples must count for more.
        return batch | {"share": torch.tensor(len(mine) * processes / len(examples))}


def fit(
    model: nn.Module,
    lessons: Lessons[Example],
    schedule: Schedule,
    *,
    pretrained: Iterable[nn.Parameter],
    validate: Callable[[], float],
    seed: int,
    runtime: Runtime,
    scratch: Path,
    name: str,
) -> None:
    """Train `model`, and leave it with the weights that `validate` scored highest."""
    if (size := len(lessons.draw(0))) < runtime.processes:
        raise InputError(
            f"{name}: a batch_size of {size} cannot feed {runtime.processes} processes"
        )
    model.to(runtime.device)
    optimizer = _optimizer(model, set(pretrained), schedule)
    path = scratch / "training.safetensors"
    progress = checkpoint.Progress()
    if path.exists():
        progress = checkpoint.restore(path, model, optimizer)
        say(f"{name}: continuing from step {progress.step} of {lessons.steps}")
    forward = model
    if runtime.processes > 1:
        forward = nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)
    steps = range(progress.step, lessons.steps)
    loader = DataLoader(
        _Steps(lessons, seed, runtime),
        batch_size=None,
        sampler=steps,
        num_workers=runtime.loaders,
        multiprocessing_context="fork" if runtime.loaders else None,  # Lessons do not pickle.
        pin_memory=runtime.device.type == "cuda",
    )
    checks = {math.ceil(lessons.steps * (n + 1) / schedule.checks) for n in range(schedule.checks)}
    saved_at = time.monotonic()
    for batch, step in zip(track(loader, f"Training the {name}", len(steps)), steps, strict=True):
        torch.manual_seed(int(np.random.default_rng([seed, step, runtime.rank]).integers(2**62)))
        for group in optimizer.param_groups:
            group["lr"] = group["peak"] * _warm_cosine(step, lessons.steps)
        forward.train()
        _step(forward, batch, optimizer, runtime, f"{name}, step {step + 1}")
        progress.step = step + 1
        if progress.step in checks:
            model.eval()
            score = validate() if len(checks) > 1 else 0.0
            if len(checks) > 1:
                say(f"{name}: validation score {score:.3f} at step {progress.step}")
            if score >= progress.best_score:
                progress.best_score, progress.best_weights = score, checkpoint.snapshot(model)
        if runtime.leads and time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
            checkpoint.save(path, model, optimizer, progress)
            saved_at = time.monotonic()
    model.load_state_dict(progress.best_weights)
    model.eval()


def _step(
    forward: nn.Module, batch: Batch, optimizer: torch.optim.Optimizer, runtime: Runtime, where: str
) -> None:
    batch = {key: value.to(runtime.device, non_blocking=True) for key, value in batch.items()}
    with runtime.autocast():
        losses: dict[str, Tensor] = forward(batch)
    total = torch.stack([loss.float() for loss in losses.values()]).sum()
    if not total.isfinite():
        names = ", ".join(name for name, loss in losses.items() if not loss.isfinite())
        raise InputError(
            f"{where}: the loss is not finite ({names}). Lower that schedule's learning_rate or "
            "backbone_learning_rate, or set compute.precision to float32"
        )
    optimizer.zero_grad()
    (total * batch["share"]).backward()
    for group in optimizer.param_groups:
        nn.utils.clip_grad_norm_(group["params"], _MAX_GRADIENT_NORM)
    optimizer.step()


def _optimizer(
    model: nn.Module, pretrained: set[nn.Parameter], schedule: Schedule
) -> torch.optim.Optimizer:
    learning = [weight for weight in model.parameters() if weight.requires_grad]
    groups = [
        {
            "params": [w for w in learning if w in pretrained],
            "peak": schedule.backbone_learning_rate,
        },
        {"params": [w for w in learning if w not in pretrained], "peak": schedule.learning_rate},
    ]
    return torch.optim.AdamW(
        [group for group in groups if group["params"]],
        betas=(schedule.beta1, 0.98),
        weight_decay=schedule.weight_decay,
        fused=True,
    )


def _warm_cosine(step: int, steps: int) -> float:
    warmup = min(1000, steps // 10 + 1)
    return min(1, (step + 1) / warmup) * (1 + math.cos(math.pi * step / steps)) / 2
