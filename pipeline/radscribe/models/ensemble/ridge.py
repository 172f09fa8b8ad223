"""A linear probe: ridge regression from frozen features to the labels."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

_PENALTY = 3.0
_SHARING, _SHARING_CASES = 0.8, 10
MAX_STUDIES = 8000
"""The fit solves one equation for each study, so it is given no more than this many."""


class RidgeProbe(nn.Module):
    """Its input is several blocks of features side by side. A study may lack a block, whose
    values are then NaN and count as the mean."""

    mean: Tensor
    weight: Tensor

    def __init__(self, width: int, labels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("weight", torch.zeros(width, labels))

    def forward(self, blocks: Sequence[Tensor]) -> Tensor:
        """Scores [studies, labels], which rank studies but are no probabilities."""
        with torch.autocast(self.mean.device.type, enabled=False):
            return (
                torch.cat([block.float() for block in blocks], 1) - self.mean
            ).nan_to_num() @ self.weight

    @classmethod
    def fit(
        cls,
        blocks: Sequence[Tensor],
        shares: Sequence[float],
        hard_labels: Tensor,
        diseases: int,
        patients: Sequence[str],
    ) -> tuple[Self, Tensor]:
        """The probe, and each study's scores from a fit without its patient.

        Features are standardised, and each block has its share of the kernel whatever its width.
        """
        features = torch.cat([block.float() for block in blocks], 1)
        probe = cls(features.shape[1], hard_labels.shape[1])
        probe.mean.copy_(features.nanmean(0).nan_to_num())
        features = (features - probe.mean).nan_to_num()
        scales = []
        spreads = features.square().mean(0).sqrt().split([block.shape[1] for block in blocks])
        for spread, share in zip(spreads, shares, strict=True):
            # A feature that is nearly constant in a few studies must not be blown up.
            floored = spread.clamp_min(0.1 * float(spread.mean()) + 1e-6)
            scales.append((share / sum(shares) / len(spread)) ** 0.5 / floored)
        scale = torch.cat(scales)
        features *= scale
        kernel = (features @ features.T).double() + _PENALTY * torch.eye(len(features))
        inverse, targets = torch.linalg.inv(kernel), shared_targets(hard_labels, diseases).double()
        dual = inverse @ targets
        probe.weight.copy_(scale[:, None] * (features.T @ dual.float()))

        studies_of: dict[str, list[int]] = {}
        for row, patient in enumerate(patients):
            studies_of.setdefault(patient, []).append(row)
        held_out = targets.clone()
        for rows in studies_of.values():
            held_out[rows] -= torch.linalg.solve(inverse[rows][:, rows], dual[rows])
        return probe, held_out.float()


def shared_targets(hard_labels: Tensor, diseases: int) -> Tensor:
    """Standardised labels, each drawn toward how many diseases the study has.

    Diseases go together, so one with few cases gains much from the cases of the others.
    """
    burden = _standardised(hard_labels[:, :diseases].sum(1, keepdim=True).sqrt())
    sharing = _SHARING * (_SHARING_CASES / (hard_labels.sum(0) + 1)).sqrt()
    sharing[diseases] *= -1  # No Finding
    return _standardised(hard_labels) + sharing * burden


def _standardised(values: Tensor) -> Tensor:
    return (values - values.mean(0)) / (values.std(0, correction=0) + 1e-3)
