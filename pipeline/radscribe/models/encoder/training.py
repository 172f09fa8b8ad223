"""Trains the encoder on the labels and on report embeddings (Zhou et al., section 3.1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from radscribe.core.arrays import RowFile
from radscribe.core.params.profile import Schedule
from radscribe.data.splits.cross_validation import folds
from radscribe.models.calibration.auc import mean_disease_auc
from radscribe.models.classifier.members import predict
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.examples import Example, attributes_of, labels_of
from radscribe.models.encoder.inputs import InputFormat, Rngs, stored_exams
from radscribe.models.encoder.network import Encoder, finding_losses
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, batch_indices, fit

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


@dataclass(frozen=True)
class EncoderTraining:
    train: list[Example]
    validation: list[Example]
    """The studies that choose a checkpoint. Without any, the last one stays."""
    store: RowFile
    inputs: InputFormat
    embeddings: Embeddings
    schedule: Schedule
    seed: int
    runtime: Runtime

    def fit(self, encoder: Encoder, scratch: Path, name: str) -> Encoder:
        train, size, seed = self.train, self.schedule.batch_size, self.seed

        def validate() -> float | None:
            if not self.validation:
                return None
            logits, labels = self.logits(encoder, self.validation), labels_of(self.validation)
            return mean_disease_auc(logits, labels, len(encoder.config.labels.diseases))

        def collate(examples: Sequence[Example], rngs: Rngs) -> Batch:
            studies = [example.study for example in examples]
            exams = [*stored_exams(studies, self.store)]
            return self.inputs.training(exams, rngs, encoder.config.image_size) | {
                "hard_labels": labels_of(examples),
                "attributes": attributes_of(examples),
                "report": torch.from_numpy(self.embeddings.of([s["report"] for s in studies])),
            }

        fit(
            EncoderObjective(encoder),
            TrainingData(
                self.schedule.steps(len(train)),
                lambda step: [train[i] for i in batch_indices(len(train), step, size, seed)],
                collate,
            ),
            self.schedule,
            pretrained=encoder.backbone.parameters(),
            validate=validate,
            seed=seed,
            runtime=self.runtime,
            scratch=scratch / name,
            name=name,
        )
        return encoder

    def logits(self, encoder: Encoder, examples: list[Example]) -> Tensor:
        exams = stored_exams((example.study for example in examples), self.store)
        return predict(encoder, exams, self.inputs, self.runtime).logits

    def out_of_fold(self, new_encoder: Callable[[], Encoder], scratch: Path) -> dict[str, Tensor]:
        """Each training study's logits, from an encoder that did not see its patient."""
        logits: dict[str, Tensor] = {}
        for number, patients in enumerate(folds([one.study for one in self.train]), 1):
            held_out = [one for one in self.train if one.study["patient_id"] in patients]
            train = [one for one in self.train if one.study["patient_id"] not in patients]
            encoder = replace(self, train=train).fit(new_encoder(), scratch, f"fold {number}")
            ids = (one.study["study_id"] for one in held_out)
            logits.update(zip(ids, self.logits(encoder, held_out), strict=True))
        return logits
