"""An ensemble with its calibration: probabilities, and what may be said of each finding."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from radscribe.models.classifier.calibration import Calibration
from radscribe.models.classifier.ensemble import Ensemble
from radscribe.models.classifier.members import Member
from radscribe.models.classifier.reliability import Reliability, exact_match_logits
from radscribe.models.encoder.network import Encoded, Encoder, Prediction
from radscribe.models.thresholds import Thresholds


@dataclass(frozen=True)
class Decisions:
    probabilities: Tensor
    """[studies, labels]."""
    margins: Tensor
    """[studies, labels]: above 0 where a label is found."""
    attributes: Tensor
    """[studies, diseases, 4]: what a report would say of each disease if it were found."""
    ruled_out: Tensor
    """[studies, diseases]."""


class Classifier(nn.Module):
    """Its first member is the network whose regions a generator reads."""

    def __init__(self, network: Encoder, others: Sequence[Member] = ()) -> None:
        super().__init__()
        self.labels = network.config.labels
        self.ensemble = Ensemble([network, *others], len(self.labels.names))
        self.calibration = Calibration(len(self.labels.names), len(self.labels.diseases))
        self.reliability: Reliability | None = None

    @property
    def network(self) -> Encoder:
        first = self.ensemble.members[0]
        assert isinstance(first, Encoder)
        return first

    @property
    def not_assessed(self) -> dict[str, str]:
        return self.reliability.not_assessed if self.reliability else {}

    @property
    def thresholds(self) -> dict[str, Thresholds]:
        state, rule_out = self.calibration.thresholds.tolist(), self.calibration.rule_out.tolist()
        return {
            disease: Thresholds(None if disease in self.not_assessed else high, low or None)
            for disease, high, low in zip(self.labels.diseases, state, rule_out, strict=False)
        }

    def forward(self, inputs: dict[str, Tensor]) -> tuple[Encoded, Decisions]:
        encoded = self.network.infer(inputs)
        others = [member.infer(inputs) for member in self.ensemble.members[1:]]
        return encoded, self.decide(self.ensemble([encoded, *others]))

    @torch.no_grad()
    def decide(self, prediction: Prediction) -> Decisions:
        calibration, diseases = self.calibration, len(self.labels.diseases)
        probabilities = calibration(prediction.logits)
        margins = calibration.margins(prediction.logits)
        attributes = margins.new_zeros(len(margins), diseases, 4, dtype=torch.long)
        attributes[..., 0] = 1
        if prediction.details is not None:
            chances, attributes[..., 1:] = prediction.details.softmax(-1).max(-1)
            attributes[..., 1:3] *= chances[..., :2] >= calibration.place_thresholds
        is_low = probabilities[:, :diseases] < calibration.rule_out
        return Decisions(probabilities, margins, attributes, is_low & (margins[:, :diseases] <= 0))

    def confidence(self, probabilities: Tensor, named: Collection[str]) -> float | None:
        """The chance that one study's true diseases are exactly the `named` ones."""
        if not (self.reliability and self.reliability.confidence):
            return None
        slope, offset = self.reliability.confidence
        is_named = torch.tensor([[disease in named for disease in self.labels.diseases]])
        return float((slope * exact_match_logits(probabilities[None], is_named) + offset).sigmoid())
