"""An image tower for the scorer that needs few reports: a frozen backbone and a ridge probe."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from radscribe.core.schemas import Row
from radscribe.models.ensemble.frozen import FeatureCache, FrozenBackbone
from radscribe.models.ensemble.ridge import MAX_STUDIES, RidgeProbe


class ProbeTower(nn.Module):
    """The probe is fitted in closed form. Contrastive training then learns only how to project
    its scores, from scores that are held out, so that it does not trust them too far."""

    scale: Tensor

    def __init__(self, backbone: FrozenBackbone, labels: int, width: int) -> None:
        super().__init__()
        self.backbone, self.probe = backbone, RidgeProbe(backbone.width, labels)
        self.register_buffer("scale", torch.ones(()))
        self.project = nn.Linear(labels, width)

    def forward(self, batch: dict[str, Tensor]) -> Tensor:
        """[studies, width], from `tower_scores` or else from each study's first image."""
        if (scores := batch.get("tower_scores")) is None:
            counts = batch["present"].sum(1)
            scores = self.probe([self.backbone(batch["images"][counts.cumsum(0) - counts])])
        projected: Tensor = self.project(scores * self.scale)
        return projected

    def fit(
        self, studies: Sequence[Row], hard_labels: Tensor, diseases: int, features: FeatureCache
    ) -> dict[str, Tensor]:
        """Returns the scores that each study gets from a fit without its patient."""
        chosen = torch.randperm(len(studies), generator=torch.Generator().manual_seed(0))
        chosen = chosen[:MAX_STUDIES]
        studies = [studies[row] for row in chosen.tolist()]
        frontal = features.take([study["image_rows"][0] for study in studies])
        patients = [study["patient_id"] for study in studies]
        probe, held_out = RidgeProbe.fit([frontal], [1], hard_labels[chosen], diseases, patients)
        if held_out.shape[1] != self.project.in_features:  # A borrowed scorer had other labels.
            self.project = nn.Linear(held_out.shape[1], self.project.out_features)
        self.probe = probe.to(self.scale.device)
        self.scale.fill_(1 / max(float(held_out.std()), 1e-6))
        return dict(zip((study["study_id"] for study in studies), held_out, strict=True))

    def score(self, studies: Sequence[Row], features: FeatureCache) -> Tensor:
        frontal = features.take([study["image_rows"][0] for study in studies])
        scores: Tensor = self.probe([frontal.to(self.scale.device)])
        return scores.cpu()
