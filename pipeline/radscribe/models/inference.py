"""Runs a model over studies of the image store, without noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor

from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.models.drafter import DraftedStudy, Drafter
from radscribe.models.encoder.inputs import Images, batches, clean_inputs
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime


@dataclass(frozen=True)
class ProbeScores:
    """The probes' scores [2, labels] of every study, in the row of the study's first image."""

    scores: RowFile

    @classmethod
    def open(cls, path: Path) -> Self | None:
        scores = RowFile(path)
        return cls(scores) if len(scores) else None

    def of(self, studies: Sequence[Row], all_inputs: bool) -> Tensor:
        both = self.scores.take(study["image_rows"][0] for study in studies)
        return torch.from_numpy(np.ascontiguousarray(both[:, int(all_inputs)]))


@dataclass(frozen=True)
class Predictor:
    drafter: Drafter
    images: Images
    probes: ProbeScores | None
    batch_size: int
    runtime: Runtime
    out_of_fold: dict[str, Tensor] = field(default_factory=dict)
    """Under cross-validation, each study's logits from an encoder that did not train on it."""

    def __post_init__(self) -> None:
        self.drafter.to(self.runtime.device)

    def draft(
        self, studies: Sequence[Row], *, all_inputs: bool = False, diverse: bool = False
    ) -> list[DraftedStudy]:
        """With `all_inputs`, the probes also read the lateral view and the clinical features."""
        with self.runtime.autocast():
            inputs = self._inputs(studies, all_inputs)
            return [one for batch in inputs for one in self.drafter.draft(batch, diverse)]

    def embed(self, studies: Sequence[Row]) -> Tensor:
        """Each study's global feature."""
        with self.runtime.autocast():
            encoded = map(self.drafter.encode, self._inputs(studies))
            return torch.cat([one.pooled.float().cpu() for one in encoded])

    def probabilities(self, studies: Sequence[Row]) -> Tensor:
        """[studies, labels], without decoding."""
        scores = self.classify(studies)[0].to(self.runtime.device)
        logits = scores[0] if self.drafter.ensemble is None else self.drafter.ensemble(scores)
        probabilities: Tensor = self.drafter.calibration(logits)
        return probabilities.cpu()

    def classify(self, studies: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """Scores [members, studies, labels] with the model's own logits first, and the attributes
        [studies, diseases, 4] that it would give each disease."""
        ensemble, diseases = self.drafter.ensemble, len(self.drafter.encoder.config.labels.diseases)
        scores, attributes = [], []
        with self.runtime.autocast():
            for inputs in self._inputs(studies):
                encoded = self.drafter.encode(inputs)
                attributes.append(encoded.attributes(diseases).cpu())
                members = encoded.logits[None]
                if ensemble is not None:
                    members = ensemble.member_scores(encoded.logits, inputs)
                scores.append(members.cpu())
        return torch.cat(scores, 1), torch.cat(attributes)

    def _inputs(
        self, studies: Sequence[Row], all_inputs: bool = False
    ) -> Iterator[dict[str, Tensor]]:
        drafter = self.drafter.eval()
        use_clinical = drafter.decoding.use_clinical
        for batch in batches(studies, self.batch_size):
            inputs = clean_inputs(batch, self.images, drafter.clinical, use_clinical)
            if self.probes:
                inputs["probe_scores"] = self.probes.of(batch, all_inputs)
            if self.out_of_fold:
                logits = [self.out_of_fold[study["study_id"]] for study in batch]
                inputs["out_of_fold"] = torch.stack(logits)
            yield on_device(inputs, self.runtime.device)
