"""Trains an encoder on labelled films. Boxes teach its evidence maps where a finding lies."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.arrays import RowFile, batches
from radscribe.core.params.profile import Schedule
from radscribe.core.schemas import Row
from radscribe.models.calibration.auc import auc
from radscribe.models.encoder.network import Encoder, finding_losses
from radscribe.models.pretraining.films import box_attributes, label_matrix
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, batch_indices, fit
from radscribe.training.noise import draw_input_noise

SEED = 0
"""Pretraining is done once, so it does not follow the run's `seed`."""
_BOX_WEIGHT = 2.0
_FILMS_PER_BOXED_FILM = 16
"""Boxes are few, so a batch has one boxed film added for this many others."""


class PretrainingObjective(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def train(self, mode: bool = True) -> Self:
        """Thousands of films are enough to learn batch statistics, which a site's few are not."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d) and module.weight.requires_grad:
                module.train(mode)
        return self

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoded = self.encoder(batch)
        losses = finding_losses(encoded, batch["labels"], batch["attributes"])
        if encoded.maps is not None:
            inside = inside_boxes(batch["boxes"], batch["moves"], encoded.grid)
            share_inside = (encoded.maps * inside).sum(-1).clamp_min(1e-6)
            losses["boxes"] = -_BOX_WEIGHT * (share_inside.log() * inside.any(-1)).sum(1).mean()
        return losses


def inside_boxes(boxes: Tensor, moves: Tensor, grid: int) -> Tensor:
    """[films, diseases, regions]: which regions of a moved film show a part of a box.

    `boxes` [films, diseases, boxes, 4] have left, top, right and bottom, and NaN where there is
    none. `moves` [films, 2, 3] are the affine transforms of the input noise.
    """
    centres = F.affine_grid(moves, [len(moves), 1, grid, grid], align_corners=False)
    centres = (centres.float().flatten(1, 2)[:, None, None] + 1) / 2
    low, high = boxes[..., None, :2] - 0.5 / grid, boxes[..., None, 2:] + 0.5 / grid
    return ((low <= centres) & (centres <= high)).all(-1).any(2)


def pretrain(
    encoder: Encoder,
    films: Sequence[Row],
    rows: list[int],
    store: RowFile,
    schedule: Schedule,
    runtime: Runtime,
    scratch: Path,
) -> None:
    """Train on these `rows` of `films` and of their `store`."""
    labels, size = encoder.config.labels, schedule.batch_size
    boxed = [row for row in rows if films[row]["boxes"]]
    extra = max(1, size // _FILMS_PER_BOXED_FILM) if boxed else 0

    def draw(step: int) -> list[int]:
        batch = [rows[i] for i in batch_indices(len(rows), step, size - extra, SEED)]
        if extra:
            batch += [boxed[i] for i in batch_indices(len(boxed), step, extra, SEED)]
        return batch

    def collate(chosen: Sequence[int], rngs: list[np.random.Generator]) -> Batch:
        batch, noise = [films[row] for row in chosen], draw_input_noise(rngs)
        return {
            "images": torch.from_numpy(store.take(chosen)),
            "present": torch.ones(len(batch), 1, dtype=torch.bool),
            "input_noise": noise,
            "noised_size": torch.tensor(encoder.config.image_size),
            "moves": noise[:, :6].unflatten(1, (2, 3)),
            "labels": label_matrix(batch, labels),
            "attributes": box_attributes(batch, labels),
            "boxes": _box_corners(batch, labels.diseases),
        }

    fit(
        PretrainingObjective(encoder),
        TrainingData(schedule.steps(len(rows)), draw, collate),
        schedule,
        pretrained=encoder.backbone.parameters(),
        validate=lambda: None,
        seed=SEED,
        runtime=runtime,
        scratch=scratch,
        name="pretrained network",
    )


def held_out_aucs(
    network: Encoder, rows: list[int], labels: Tensor, store: RowFile, runtime: Runtime
) -> dict[str, float | None]:
    """Each label's AUC on these `rows` of the `store` and of its `labels`."""
    names = network.config.labels.names
    logits = [torch.empty(0, len(names))]
    for batch in batches(rows, runtime.inference_batch):
        pixels = torch.from_numpy(store.take(batch))
        inputs = {"images": pixels, "present": torch.ones(len(batch), 1, dtype=torch.bool)}
        logits.append(network.infer(on_device(inputs, runtime.device)).logits.cpu())
    columns = zip(names, torch.cat(logits).T, labels[rows].T, strict=True)
    return {name: auc(scores, truth) for name, scores, truth in columns}


def _box_corners(films: Sequence[Row], diseases: tuple[str, ...]) -> Tensor:
    most = max(1, *(len(film["boxes"]) for film in films))
    corners = torch.full((len(films), len(diseases), most, 4), torch.nan)
    for row, film in enumerate(films):
        for place, box in enumerate(film["boxes"]):
            if box["label"] in diseases:
                edges = box["x"], box["y"], box["x"] + box["w"], box["y"] + box["h"]
                corners[row, diseases.index(box["label"]), place] = torch.tensor(edges)
    return corners
