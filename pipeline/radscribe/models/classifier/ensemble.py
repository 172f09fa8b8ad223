"""One or more members, whose scores are averaged label by label."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from radscribe.models.classifier.members import Member, Prediction


class Ensemble(nn.Module):
    weights: Tensor
    bias: Tensor

    def __init__(self, members: Sequence[Member], labels: int) -> None:
        super().__init__()
        self.members, self.parts = list(members), nn.ModuleList(members)
        self.register_buffer("weights", torch.ones(len(members), labels))
        self.register_buffer("bias", torch.zeros(labels))

    def forward(self, predictions: Sequence[Prediction]) -> Prediction:
        """Sides and zones come from the first member and the priors."""
        scores = torch.stack([prediction.logits for prediction in predictions]).to(self.weights)
        details = [
            prediction.details.float().log_softmax(-1)
            for member, prediction in zip(self.members, predictions, strict=True)
            if prediction.details is not None and (member is self.members[0] or member.is_prior)
        ]
        logits = (scores * self.weights[:, None]).sum(0) + self.bias
        return Prediction(logits, torch.stack(details).mean(0) if details else None)

    def fit(self, scores: Tensor, site_cases: Tensor, seen_in_pretraining: Tensor) -> None:
        """Standardise the members' `scores` [members, studies, labels], average them by their
        shares, and put the result on the scale of the members that give logits.

        The shares are params, since a small validation set cannot fit them.
        """
        shares = torch.stack([m.share(site_cases, seen_in_pretraining) for m in self.members])
        priors = shares * torch.tensor([[member.is_prior] for member in self.members])
        others = shares - priors
        shares = priors + (1 - priors.sum(0)) * others / others.sum(0)
        means, stds = scores.mean(1), scores.std(1, correction=0).clamp_min(1e-4)
        of_logits = shares * torch.tensor([[member.gives_logits] for member in self.members])
        scale = ((of_logits * stds).sum(0) / of_logits.sum(0)).nan_to_num(1.0)
        weights = shares * scale / stds
        self.weights.copy_(weights)
        self.bias.copy_(means[0] - (weights * means).sum(0))
