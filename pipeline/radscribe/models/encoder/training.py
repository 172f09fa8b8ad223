"""Trains the encoder on the labels and on report embeddings (Zhou et al., section 3.1)."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from radscribe.core.params.group import filled
from radscribe.data.splits.cross_validation import folds
from radscribe.models.backbones.backbone import locate
from radscribe.models.calibration.auc import mean_disease_auc
from radscribe.models.classifier.members import predict
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.examples import Example, attributes_of, labels_of
from radscribe.models.encoder.initialisation import new_encoder
from radscribe.models.encoder.inputs import Rngs, stored_exams
from radscribe.models.encoder.network import Encoder, EncoderConfig, finding_losses
from radscribe.text.labeler import Labeler
from radscribe.training.loop import Batch, TrainingData, batch_indices, fit

if TYPE_CHECKING:
    from radscribe.models.training_context import TrainingContext

_REPORT_WEIGHT = 3.0


class EncoderObjective(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoded = self.encoder(batch)
        losses = finding_losses(encoded, batch["hard_labels"], batch["attributes"])
        if encoded.report is not None:
            error = (encoded.report - batch["report"]).square().sum(1)
            losses["report"] = _REPORT_WEIGHT * error.mean()
        return losses


def train_network(
    context: "TrainingContext", name: str, train: list[Example], seed: int, peer: str | None = None
) -> Encoder:
    """A network on the profile's backbone, or on the backbone `peer`."""
    encoder, profile = _untrained(context, seed, peer), context.params.active_profile
    schedule, inputs = profile.encoder.training, context.input_format([])

    def draw(step: int) -> list[Example]:
        return [train[row] for row in batch_indices(len(train), step, schedule.batch_size, seed)]

    def collate(examples: Sequence[Example], rngs: Rngs) -> Batch:
        studies = [example.study for example in examples]
        exams = [*stored_exams(studies, context.store)]
        return inputs.training(exams, rngs, encoder.config.image_size) | {
            "hard_labels": labels_of(examples),
            "attributes": attributes_of(examples),
            "report": torch.from_numpy(context.embeddings.of([s["report"] for s in studies])),
        }

    def validate() -> float | None:
        if context.cross_validated:
            return None
        logits = _logits(encoder, context.validation, context)
        return mean_disease_auc(logits, labels_of(context.validation), len(context.labels.diseases))

    fit(
        EncoderObjective(encoder),
        TrainingData(schedule.steps(len(train)), draw, collate),
        schedule,
        pretrained=encoder.backbone.parameters(),
        validate=validate,
        seed=seed,
        runtime=context.runtime,
        scratch=context.scratch / name,
        name=name,
    )
    return encoder


def out_of_fold_logits(context: "TrainingContext") -> dict[str, Tensor]:
    """Each training study's logits, from a network that did not see its patient."""
    logits: dict[str, Tensor] = {}
    for number, patients in enumerate(folds([example.study for example in context.train]), 1):
        held_out = [example for example in context.train if example.study["patient_id"] in patients]
        rest = [example for example in context.train if example.study["patient_id"] not in patients]
        encoder = train_network(context, f"fold {number}", rest, context.params.seed)
        ids = (example.study["study_id"] for example in held_out)
        logits.update(zip(ids, _logits(encoder, held_out, context), strict=True))
    return logits


def _logits(encoder: Encoder, examples: list[Example], context: "TrainingContext") -> Tensor:
    exams = stored_exams((example.study for example in examples), context.store)
    inputs = context.input_format(["clinical"] if encoder.config.clinical_width else [])
    return predict(encoder, exams, inputs, context.runtime).logits


def _untrained(context: "TrainingContext", seed: int, peer: str | None) -> Encoder:
    params, sizes = context.params, context.params.active_profile.encoder
    param = "encoder.peers" if peer else "encoder.backbone"
    backbone, weights = locate(peer or sizes.backbone, sizes.pretrained, param)
    clinical_width = context.input_format([]).clinical.width
    config = filled(
        EncoderConfig,
        sizes,
        params.use,
        backbone=backbone,
        image_size=params.active_profile.encoder_image_size,
        labels=context.labels,
        clinical_width=clinical_width if params.use.encoder_clinical_features else 0,
        report_width=context.embeddings.width if params.use.report_embedding else 0,
        lateral=sizes.lateral and any("lateral" in e.study["views"] for e in context.train),
    )
    checkpoint = _checkpoint(context) if peer in (None, sizes.backbone) else None
    torch.manual_seed(seed)
    return new_encoder(config, checkpoint or weights, sizes.frozen_stride, sizes.stochastic_depth)


def _checkpoint(context: "TrainingContext") -> Encoder | None:
    if folder := context.params.start_from.encoder or context.params.start_from.model:
        return Drafter.load(Path(folder), Labeler(Path(folder, "phrases"))).classifier.network
    return context.pretrained.network() if context.pretrained else None
