"""An image tower for the scorer that needs few reports: a frozen backbone and a ridge probe."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.models.ensemble.frozen import FeatureCache, FrozenBackbone
from radscribe.models.ensemble.ridge import MAX_STUDIES, RidgeProbe

_SCORE_SCALE = 0.1
"""Small enough that a high score never lowers a cosine by making the image's vector longer."""
_UNRELATED_COSINE = 0.15


class ProbeTower(nn.Module):
    """The shared space has one axis for each label, and a constant one. An image lies where the
    probe's standardised scores put it, and the text tower learns to put a report at its findings.

    A cosine is then about 0.15 if the image says nothing of the report's findings, more if it
    supports them and less if it does not. A contrastive loss would have to learn this from the
    pairs, and with a few hundred it learns them by heart.
    """

    scale: Tensor
    prior: Tensor

    def __init__(self, backbone: FrozenBackbone, labels: int, width: int) -> None:
        super().__init__()
        self.backbone, self.probe, self._width = backbone, RidgeProbe(backbone.width, labels), width
        self.register_buffer("scale", torch.ones(labels))
        self.register_buffer("prior", torch.zeros(labels))

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """[studies, width], from `tower_scores` or else from each study's first image."""
        if (scores := batch.get("tower_scores")) is None:
            counts = batch["present"].sum(1)
            scores = self.probe([self.backbone(batch["images"][counts.cumsum(0) - counts])])
        return self._embed(1.0, scores * self.scale)

    def text_targets(self, findings: Tensor) -> Tensor:
        """[reports, width] at unit length, from vectors that begin with the reports' labels."""
        direction = F.normalize(findings[:, : len(self.prior)] - self.prior)
        return self._embed(_UNRELATED_COSINE, direction * (1 - _UNRELATED_COSINE**2) ** 0.5)

    def _embed(self, constant: float, by_label: Tensor) -> Tensor:
        vectors = F.pad(by_label, (1, 0), value=constant)
        return F.pad(vectors, (0, self._width - vectors.shape[1]))

    def fit(
        self, studies: Sequence[Row], hard_labels: Tensor, diseases: int, features: FeatureCache
    ) -> dict[str, Tensor]:
        """Returns the scores that each study gets from a fit without its patient."""
        if hard_labels.shape[1] >= self._width:
            raise InputError(f"scorer.text_width must exceed the {hard_labels.shape[1]} labels")
        chosen = torch.randperm(len(studies), generator=torch.Generator().manual_seed(0))
        chosen = chosen[:MAX_STUDIES]
        studies = [studies[row] for row in chosen.tolist()]
        frontal = features.take([study["image_rows"][0] for study in studies])
        patients = [study["patient_id"] for study in studies]
        probe, held_out = RidgeProbe.fit([frontal], [1], hard_labels[chosen], diseases, patients)
        device = self.scale.device
        self.probe, self.prior = probe.to(device), hard_labels.mean(0).to(device)
        self.scale = _SCORE_SCALE / held_out.std(0, correction=0).clamp_min(1e-3).to(device)
        return dict(zip((study["study_id"] for study in studies), held_out, strict=True))

    def score(self, studies: Sequence[Row], features: FeatureCache) -> Tensor:
        frontal = features.take([study["image_rows"][0] for study in studies])
        scores: Tensor = self.probe([frontal.to(self.scale.device)])
        return scores.cpu()
