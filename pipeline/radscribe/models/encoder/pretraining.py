"""Trains the encoder on the labels and on report embeddings (Zhou et al., section 3.1)."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from radscribe.core.params.profile import Schedule
from radscribe.core.schemas import Row
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.examples import Example
from radscribe.models.encoder.inputs import (
    Images,
    Rngs,
    batches,
    clean_inputs,
    on_device,
    training_inputs,
)
from radscribe.models.encoder.network import Encoder, finding_losses
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, Lessons, fit, shuffled

_REPORT_WEIGHT = 3.0
_MIN_CASES = 5
_BATCH = 32


class EncoderObjective(nn.Module):
    def __init__(self, encoder: Encoder) -> None:
        super().__init__()
        self.encoder = encoder

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        encoded = self.encoder(batch)
        losses = finding_losses(encoded, batch["labels"], batch["plans"])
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
    runtime: Runtime

    def run(self, encoder: Encoder, schedule: Schedule, seed: int, scratch: Path) -> list[Row]:
        """Train and calibrate `encoder`; returns each label's validation AUC and threshold."""
        size = schedule.batch_size
        truth = _stack(self.validation)

        def validate() -> float:
            aucs = label_aucs(self._logits(encoder), truth)[: len(encoder.config.labels.diseases)]
            judged = [a for a, n in zip(aucs, truth.sum(0), strict=False) if a and n >= _MIN_CASES]
            return float(np.mean(judged)) if judged else 0.5

        lessons = Lessons(
            schedule.steps(len(self.train)),
            lambda step: [self.train[i] for i in shuffled(len(self.train), step, size, seed)],
            self._collate,
        )
        fit(
            EncoderObjective(encoder),
            lessons,
            schedule,
            pretrained=encoder.backbone.parameters(),
            validate=validate,
            seed=seed,
            runtime=self.runtime,
            scratch=scratch,
            name="encoder",
        )
        logits = self._logits(encoder)
        encoder.calibration.fit(logits, truth, _stack(e for e in self.train if "report" in e.study))
        labels = encoder.config.labels
        columns = (truth.sum(0), label_aucs(logits, truth), encoder.calibration.thresholds.tolist())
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
            "labels": _stack(examples),
            "plans": torch.from_numpy(np.stack([example.plan for example in examples])),
            "report": torch.from_numpy(report),
            "reported": torch.from_numpy(reported),
        }

    @torch.no_grad()
    def _logits(self, encoder: Encoder) -> Tensor:
        logits = []
        for studies in batches([example.study for example in self.validation], _BATCH):
            inputs = clean_inputs(studies, self.images, self.clinical, self.use_clinical)
            with self.runtime.autocast():
                logits.append(encoder(on_device(inputs, self.runtime.device)).logits.cpu())
        return torch.cat(logits)


def label_aucs(logits: Tensor, truth: Tensor) -> list[float | None]:
    """Each label's area under the ROC curve; None where the cases are all of one kind."""
    from sklearn.metrics import roc_auc_score

    return [
        float(roc_auc_score(cases, scores)) if math.fsum(cases) not in (0, len(cases)) else None
        for scores, cases in zip(logits.T.numpy(), truth.T.numpy(), strict=True)
    ]


def _stack(examples: Iterable[Example]) -> Tensor:
    return torch.from_numpy(np.stack([example.labels for example in examples]))
