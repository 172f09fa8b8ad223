"""Averages a model's own network with further networks and with the probes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from radscribe.models.encoder.calibration import Calibration
from radscribe.models.encoder.network import Encoder
from radscribe.text.targets.findings import LabelSet

_PROBES_SHARE = 0.35


class Ensemble(nn.Module):
    """Each member's scores are standardised label by label, averaged, and put back on the scale of
    the model's own logits. The shares are fixed, since a small validation set cannot fit them."""

    means: Tensor
    stds: Tensor

    def __init__(self, networks: Sequence[Encoder], has_probes: bool, labels: LabelSet) -> None:
        super().__init__()
        self.encoders, self.has_probes = list(networks), has_probes
        self.networks = nn.ModuleList(networks).requires_grad_(False)
        shares = [(1 - _PROBES_SHARE * has_probes) / (1 + len(networks))] * (1 + len(networks))
        self._shares = torch.tensor(shares + [_PROBES_SHARE] * has_probes)[:, None, None]
        self.register_buffer("means", torch.zeros(len(self._shares), 1, len(labels.names)))
        self.register_buffer("stds", torch.ones_like(self.means))
        self.calibration = Calibration(len(labels.names), len(labels.diseases))

    def member_scores(self, own_logits: Tensor, inputs: dict[str, Tensor]) -> Tensor:
        """[members, studies, labels]."""
        if "out_of_fold" in inputs:  # Every network has trained on these studies.
            standardised = (own_logits - self.means[0]) / self.stds[0]
            others = [*(standardised * self.stds + self.means)[1 : 1 + len(self.encoders)]]
        else:
            others = [network.eval().infer(inputs).logits for network in self.encoders]
        probes = [inputs["probe_scores"]] if self.has_probes else []
        return torch.stack([own_logits, *others, *probes])

    def forward(self, member_scores: Tensor) -> Tensor:
        """Logits [studies, labels]."""
        standardised = (member_scores.to(self.means) - self.means) / self.stds
        return (standardised * self._shares.to(self.means)).sum(0) * self.stds[0] + self.means[0]

    def fit_scales(self, member_scores: Tensor) -> None:
        self.means.copy_(member_scores.mean(1, keepdim=True))
        self.stds.copy_(member_scores.std(1, correction=0, keepdim=True).clamp_min(1e-4))
