"""Trains the encoder on the labels and on report embeddings (Zhou et al., section 3.1)."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from radscribe.core.params.profile import Schedule
from radscribe.core.schemas import Row
from radscribe.data.splits.cross_validation import folds
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.examples import Example
from radscribe.models.encoder.inputs import (
    Images,
    Rngs,
    batches,
    clean_inputs,
    training_inputs,
)
from radscribe.models.encoder.network import Encoder, finding_losses
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, batch_indices, fit

_REPORT_WEIGHT = 3.0
_MIN_CASES = 5


class EncoderObjective(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoded = self.encoder(batch)
        losses = finding_losses(encoded, batch["hard_labels"], batch["attributes"])
        if encoded.report is not None:
            error = (encoded.report - batch["report"]).square().sum(1)
            losses["report"] = _REPORT_WEIGHT * (error * batch["reported"]).mean()
        return losses


@dataclass(frozen=True)
class Pretraining:
    train: list[Example]
    validation: list[Example]
    images: Images
    clinical: ClinicalFeatures
    embeddings: Embeddings
    use_clinical: bool
    schedule: Schedule
    seed: int
    runtime: Runtime

    def fit(self, encoder: Encoder, scratch: Path, name: str) -> Encoder:
        train, size, seed = self.train, self.schedule.batch_size, self.seed
        trained_on = {example.study["study_id"] for example in train}
        is_held_out = trained_on.isdisjoint(one.study["study_id"] for one in self.validation)

        def validate() -> float | None:
            if not (self.validation and is_held_out):
                return None
            diseases = len(encoder.config.labels.diseases)
            logits = self.predict(encoder)["logits"]
            return mean_disease_auc(logits, _stack(self.validation), diseases)

        data = TrainingData(
            self.schedule.steps(len(train)),
            lambda step: [train[i] for i in batch_indices(len(train), step, size, seed)],
            self._collate,
        )
        fit(
            EncoderObjective(encoder),
            data,
            self.schedule,
            pretrained=encoder.backbone.parameters(),
            validate=validate,
            seed=seed,
            runtime=self.runtime,
            scratch=scratch / name,
            name=name,
        )
        return encoder

    @torch.no_grad()
    def predict(self, encoder: Encoder) -> dict[str, Tensor]:
        """The `logits` and `attributes` of the validation studies."""
        logits, attributes, diseases = [], [], len(encoder.config.labels.diseases)
        for studies in batches(
            [example.study for example in self.validation], self.runtime.inference_batch
        ):
            inputs = clean_inputs(studies, self.images, self.clinical, self.use_clinical)
            with self.runtime.autocast():
                encoded = encoder.infer(on_device(inputs, self.runtime.device))
            logits.append(encoded.logits.cpu())
            attributes.append(encoded.attributes(diseases).cpu())
        return {"logits": torch.cat(logits), "attributes": torch.cat(attributes)}

    def out_of_fold(self, new_encoder: Callable[[], Encoder], scratch: Path) -> dict[str, Tensor]:
        """As `predict`, with each study predicted by an encoder that did not see its patient."""
        order, parts = [], []
        for number, patients in enumerate(folds([one.study for one in self.validation]), 1):
            rows = [i for i, e in enumerate(self.validation) if e.study["patient_id"] in patients]
            train = [one for one in self.train if one.study["patient_id"] not in patients]
            # A checkpoint chosen on the fold would make its predictions look too good.
            encoder = replace(self, train=train, validation=[]).fit(
                new_encoder(), scratch, f"encoder of fold {number}"
            )
            order += rows
            held_out = [self.validation[row] for row in rows]
            parts.append(replace(self, validation=held_out).predict(encoder))
        return {key: torch.cat([p[key] for p in parts])[np.argsort(order)] for key in parts[0]}

    def calibrate(self, encoder: Encoder, logits: Tensor) -> list[Row]:
        """From validation's `logits`. Returns each label's AUC and threshold."""
        labels, validation_labels = encoder.config.labels, _stack(self.validation)
        train_labels = _stack(one for one in self.train if "report" in one.study)
        encoder.calibration.fit(logits, validation_labels, train_labels)
        columns = (
            validation_labels.sum(0),
            label_aucs(logits, validation_labels),
            encoder.calibration.thresholds.tolist(),
        )
        return [
            {
                "split": "validation",
                "kind": "pattern" if name in labels.others[1:] else "disease",
                "label": name,
                "cases": int(cases),
                "auc": auc and round(auc, 4),
                "threshold": round(threshold, 4),
            }
            for name, cases, auc, threshold in zip(labels.names, *columns, strict=True)
        ]

    def _collate(self, examples: Sequence[Example], rngs: Rngs) -> Batch:
        studies = [example.study for example in examples]
        reported = np.array(["report" in study for study in studies])
        report = np.zeros((len(studies), self.embeddings.width), np.float32)
        report[reported] = self.embeddings.of([s["report"] for s in studies if "report" in s])
        return training_inputs(studies, rngs, self.images, self.clinical, noise=True) | {
            "hard_labels": _stack(examples),
            "attributes": torch.from_numpy(np.stack([example.attributes for example in examples])),
            "report": torch.from_numpy(report),
            "reported": torch.from_numpy(reported),
        }


def mean_disease_auc(scores: Tensor, hard_labels: Tensor, diseases: int) -> float | None:
    """Over the diseases with enough cases to judge, or None if none has."""
    judged = hard_labels[:, :diseases].sum(0) >= _MIN_CASES
    aucs = label_aucs(scores[:, :diseases][:, judged], hard_labels[:, :diseases][:, judged])
    defined = [auc for auc in aucs if auc is not None]
    return fmean(defined) if defined else None


def label_aucs(logits: Tensor, hard_labels: Tensor) -> list[float | None]:
    """Each label's area under the ROC curve; None where the cases are all of one kind."""
    from sklearn.metrics import roc_auc_score

    return [
        float(roc_auc_score(cases, scores)) if math.fsum(cases) not in (0, len(cases)) else None
        for scores, cases in zip(logits.T.numpy(), hard_labels.T.numpy(), strict=True)
    ]


def _stack(examples: Iterable[Example]) -> Tensor:
    return torch.from_numpy(np.stack([example.labels for example in examples]))
