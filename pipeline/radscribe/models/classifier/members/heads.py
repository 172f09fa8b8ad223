"""The pretrained network as it left pretraining. A few reports cannot teach its heads again."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import torch
from pydantic import Field, PositiveFloat, TypeAdapter
from torch import Tensor
from torch.nn import functional as F

from radscribe.models.classifier.frozen import Frozen, pooled
from radscribe.models.classifier.members import Member, MemberParams, Prediction
from radscribe.models.encoder.network import Encoder
from radscribe.text.targets.findings import LabelSet

if TYPE_CHECKING:
    from radscribe.models.training_context import TrainingContext


class HeadsParams(MemberParams):
    share: float = Field(default=0.5, gt=0, lt=1)
    """Of a label that the site has no case of."""
    halving_cases: PositiveFloat = 15
    """The share halves once the site has this many cases of the label."""


class PretrainedHeads(Frozen, Member):
    """Its outputs are in the order of the site's `labels`, and 0 for a label that it lacks."""

    Params = HeadsParams
    params: HeadsParams
    is_prior = True

    def __init__(self, encoder: Encoder, network_digest: str, labels: LabelSet) -> None:
        super().__init__()
        self.encoder, self.labels = encoder.requires_grad_(False), labels
        self.network_digest, self.digest = network_digest, f"{network_digest}-heads"
        pretrained = encoder.config.labels.names
        self._columns = [pretrained.index(n) if n in pretrained else -1 for n in labels.names]

    @classmethod
    def fit(cls, params: HeadsParams, context: "TrainingContext") -> list[Member]:
        if not (pretrained := context.pretrained):
            return []
        return [cls(pretrained.network(), pretrained.digest(), context.labels)]

    def share(self, site_cases: Tensor, seen_in_pretraining: Tensor) -> Tensor:
        halving = self.params.halving_cases
        return self.params.share * halving / (halving + site_cases) * seen_in_pretraining

    @torch.no_grad()
    def infer(self, inputs: dict[str, Tensor]) -> Prediction:
        pretrained, vectors = self.encoder.config.labels, self(inputs)
        ends = [len(pretrained.names), len(pretrained.names) + len(pretrained.diseases) * 3 * 4]
        # A probe on the same network finds its features in `inputs`.
        logits, details, inputs[self.network_digest] = vectors.tensor_split(ends, 1)
        details = F.pad(details.unflatten(1, (-1, 3, 4)), (0, 0, 0, 0, 0, 1))
        diseases = self._columns[: len(self.labels.diseases)]
        return Prediction(F.pad(logits, (0, 1))[:, self._columns], details[:, diseases])

    def _compute(self, pixels: Tensor) -> Tensor:
        grid = self.encoder.eval().backbone.infer(pixels)
        read = self.encoder.read(grid, {"present": grid.new_ones(len(grid), 1, dtype=torch.bool)})
        assert read.details is not None
        return torch.cat([read.logits, read.details.flatten(1), pooled(grid)], 1)

    def describe(self) -> dict[str, Any]:
        heads = {"kind": "heads", "digest": self.network_digest, "labels": asdict(self.labels)}
        return self.encoder.describe() | heads

    @classmethod
    def restore(cls, described: dict[str, Any], graphs: Path | None) -> Self:
        labels = TypeAdapter(LabelSet).validate_python(described["labels"])
        return cls(Encoder.restore(described, graphs), described["digest"], labels)
