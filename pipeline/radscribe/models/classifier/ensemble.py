"""One or more members, whose scores are averaged label by label."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from radscribe.models.classifier.members import Member, PretrainedHeads
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.network import Prediction

_PROBES_SHARE = 0.6
_MAX_PRIOR_SHARE, _PRIOR_CASES = 0.5, 15
"""The pretrained heads' share of a label halves once the site has this many cases of it."""


class Ensemble(nn.Module):
    weights: Tensor
    bias: Tensor

    def __init__(self, members: Sequence[Member], labels: int) -> None:
        super().__init__()
        self.members, self.parts = list(members), nn.ModuleList(members)
        self.register_buffer("weights", torch.ones(len(members), labels))
        self.register_buffer("bias", torch.zeros(labels))

    def forward(self, predictions: Sequence[Prediction]) -> Prediction:
        """Sides and zones come from the first member and the pretrained heads."""
        scores = torch.stack([one.logits for one in predictions]).to(self.weights)
        details = [
            one.details.float().log_softmax(-1)
            for member, one in zip(self.members, predictions, strict=True)
            if one.details is not None
            and (member is self.members[0] or isinstance(member, PretrainedHeads))
        ]
        logits = (scores * self.weights[:, None]).sum(0) + self.bias
        return Prediction(logits, torch.stack(details).mean(0) if details else None)

    def fit(self, scores: Tensor, site_cases: Tensor, is_public: Tensor) -> None:
        """Standardise the members' `scores` [members, studies, labels], give each its share, and
        put the sum on the scale of the networks' logits.

        The shares follow a rule, since a small validation set cannot fit them. They depend on each
        label's `site_cases` in training, and on whether pretraining knew it.
        """
        is_prior = torch.tensor([[isinstance(one, PretrainedHeads)] for one in self.members])
        is_probe = torch.tensor([[isinstance(one, Probes)] for one in self.members])
        is_network = ~(is_prior | is_probe)
        networks = is_network.sum().clamp_min(1)
        site = _PROBES_SHARE * is_probe + (1 - _PROBES_SHARE) * is_network / networks
        prior = _MAX_PRIOR_SHARE * _PRIOR_CASES / (_PRIOR_CASES + site_cases) * is_public
        prior = prior * is_prior.any()
        shares = site / site.sum() * (1 - prior) + is_prior * prior
        means, stds = scores.mean(1), scores.std(1, correction=0).clamp_min(1e-4)
        of_logits = shares * ~is_probe
        scale = ((of_logits * stds).sum(0) / of_logits.sum(0)).nan_to_num(1.0)
        weights = shares * scale / stds
        self.weights.copy_(weights)
        self.bias.copy_(means[0] - (weights * means).sum(0))
