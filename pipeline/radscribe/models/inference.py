"""The one way from pixels to a draft, for the stages and for every command."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from radscribe.core.arrays import batches
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import Exam
from radscribe.models.generators.interface import Candidate
from radscribe.text.wording import strict_report
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime

if TYPE_CHECKING:
    from radscribe.models.scorer.medclip import MedClip


@dataclass(frozen=True)
class DraftedStudy:
    beams: list[Candidate]
    """The generator's unrestricted reports, best first."""
    probabilities: Tensor
    """[labels]."""
    found: list[str]
    """The diseases over the classifier's threshold."""
    stated: list[str]
    """Those of them that the model can assess."""
    ruled_out: list[str]
    focus: Tensor
    """[grid, grid]."""
    pooled: Tensor
    image_vector: Tensor | None
    """The scorer's, if the predictor has one."""


@dataclass(frozen=True)
class Predictor:
    drafter: Drafter
    runtime: Runtime
    batch_size: int
    scorer: "MedClip | None" = None

    def __post_init__(self) -> None:
        for model in filter(None, (self.drafter, self.scorer)):
            model.to(self.runtime.device).eval()

    def draft(self, exams: Iterable[Exam], diverse: bool = False) -> Iterator[DraftedStudy]:
        for batch in batches(exams, self.batch_size):
            yield from self._draft_together(batch, diverse)

    def strict_report(self, drafted: DraftedStudy) -> str:
        """The default draft, which says only what was stated or ruled out."""
        reader = self.drafter.generator.reader
        return strict_report(drafted.beams[0].report, drafted.stated, drafted.ruled_out, reader)

    @torch.no_grad()
    def _draft_together(self, exams: list[Exam], diverse: bool) -> list[DraftedStudy]:
        classifier = self.drafter.classifier
        inputs = on_device(self.drafter.inputs.clean(exams), self.runtime.device)
        with self.runtime.autocast():
            encoded, decisions = classifier(inputs)
            beams = self.drafter.write(encoded, decisions, inputs["clinical"], diverse)
            vectors = [*self.scorer.encode_studies(inputs)] if self.scorer else [None] * len(exams)
        diseases = classifier.labels.diseases
        found = [[*compress(diseases, row)] for row in (decisions.margins > 0).tolist()]
        columns = (
            beams,
            decisions.probabilities.cpu(),
            found,
            [[one for one in study if one not in classifier.not_assessed] for study in found],
            [[*compress(diseases, row)] for row in decisions.ruled_out.tolist()],
            encoded.focus(decisions.probabilities).cpu(),
            encoded.pooled.float().cpu(),
            vectors,
        )
        return [DraftedStudy(*study) for study in zip(*columns, strict=True)]
