"""An image tower for the scorer that needs few reports: a ridge probe and the pretrained heads."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.errors import InputError
from radscribe.models.classifier.ensemble import Ensemble
from radscribe.models.classifier.members import Member

_SCORE_SCALE = 0.1
"""Small enough that a high score never lowers a cosine by making the image's vector longer."""
_UNRELATED_COSINE = 0.15
_USUAL_PREVALENCE = 0.06
_NO_FINDING_WEIGHT = 0.4
"""No Finding, the last label, mostly repeats what the diseases' axes say."""


class ProbeTower(nn.Module):
    """The shared space has one axis for each label, and a constant one. An image lies where its
    members' standardised scores put it, and the text tower learns to put a report at its findings.
    So, as in MedCLIP, images and sentences are matched through their labels and need not be pairs.

    A cosine is then about 0.15 if the image says nothing of the report's findings, more if it
    supports them and less if it does not. A contrastive loss would have to learn this from the
    pairs, and with a few hundred it learns them by heart.
    """

    prior: Tensor

    def __init__(self, members: Sequence[Member], labels: int, width: int) -> None:
        super().__init__()
        if labels >= width:
            raise InputError(f"scorer.text_width must exceed the {labels} labels")
        self.ensemble, self._width = Ensemble(members, labels), width
        self.register_buffer("prior", torch.zeros(labels))

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """[studies, width], from each study's first image."""
        predictions = [member.infer(inputs) for member in self.ensemble.members]
        return self.image_vectors(self.ensemble(predictions).logits)

    def image_vectors(self, scores: Tensor) -> Tensor:
        return F.normalize(self._embed(1.0, scores))

    def text_targets(self, findings: Tensor) -> Tensor:
        """[reports, width] at unit length, from vectors that begin with the reports' labels."""
        direction = F.normalize(findings[:, : len(self.prior)] - self.prior)
        return self._embed(_UNRELATED_COSINE, direction * (1 - _UNRELATED_COSINE**2) ** 0.5)

    def _embed(self, constant: float, by_label: Tensor) -> Tensor:
        vectors = F.pad(by_label, (1, 0), value=constant)
        return F.pad(vectors, (0, self._width - vectors.shape[1]))

    @torch.no_grad()
    def fit(self, scores: Tensor, labels: Tensor, is_public: Tensor) -> Tensor:
        """From the members' held-out `scores` [members, studies, labels] of the training studies.
        Returns those studies' vectors."""
        ensemble = self.ensemble
        ensemble.fit(scores, labels.sum(0), is_public)
        combined = (scores.to(ensemble.weights) * ensemble.weights[:, None]).sum(0)
        scale = _SCORE_SCALE / combined.std(0, correction=0).clamp_min(1e-3)
        # A rare finding that an image supports says more about the pair than a common one.
        scale *= (_USUAL_PREVALENCE / (labels.mean(0).to(scale) + 0.01)) ** 0.25
        scale[-1] *= _NO_FINDING_WEIGHT
        ensemble.weights *= scale
        ensemble.bias.copy_(-scale * combined.mean(0))
        self.prior.copy_(labels.mean(0))
        return self.image_vectors(scale * combined + ensemble.bias).cpu()
