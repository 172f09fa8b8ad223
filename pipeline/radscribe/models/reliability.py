"""How far a model can be trusted, as measured on studies that it did not train on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

MIN_TRAINING_CASES, MIN_HELD_OUT_CASES = 5, 3
_MIN_PLACE_ACCURACY, _MIN_PLACE_CASES, _PLACE_SIGNIFICANCE = 0.85, 3, 0.01
_ONE_SIDED_90 = 1.28


@dataclass(frozen=True)
class Reliability:
    confidence_slope: float
    confidence_offset: float
    """Platt scaling of the chance that the classifier gives to a draft's exact findings."""
    not_assessed: dict[str, str]
    """The diseases that the model has not learned, each with the reason."""

    def confidence(self, probabilities: Tensor, named: Tensor) -> Tensor:
        """The chance [studies] that the `named` diseases [studies, diseases] are the true ones."""
        logits = exact_match_logits(probabilities, named)
        return (self.confidence_slope * logits + self.confidence_offset).sigmoid()


def exact_match_logits(probabilities: Tensor, named: Tensor) -> Tensor:
    """As if diseases were independent, which the scaling then corrects."""
    of_diseases = probabilities[:, : named.shape[1]]
    return of_diseases.where(named, 1 - of_diseases).prod(1).logit(1e-6)


def fit_reliability(
    probabilities: Tensor,
    named: Tensor,
    validation_labels: Tensor,
    train_labels: Tensor,
    diseases: Sequence[str],
) -> Reliability:
    """`probabilities` and `named` are the classifier's and the drafts' for validation."""
    cases = validation_labels[:, : len(diseases)] > 0
    slope, offset = _platt(exact_match_logits(probabilities, named), (named == cases).all(1))
    reasons = {
        disease: _why_not_assessed(probabilities[:, i], cases[:, i], int(train_labels[:, i].sum()))
        for i, disease in enumerate(diseases)
    }
    return Reliability(slope, offset, {name: why for name, why in reasons.items() if why})


def _platt(logits: Tensor, right: Tensor) -> tuple[float, float]:
    """A grid search, with a weak pull toward no change that keeps a tiny sample from extremes."""
    slopes, offsets = torch.linspace(0.05, 2, 40), torch.linspace(-4, 4, 161)
    losses = torch.stack(
        [
            F.softplus((slope * logits + offsets[:, None]) * (1 - 2 * right.float())).sum(1)
            + (slope - 1) ** 2
            + offsets**2 / 4
            for slope in slopes
        ]
    )
    row, column = divmod(int(losses.argmin()), len(offsets))
    return round(float(slopes[row]), 4), round(float(offsets[column]), 4)


def _why_not_assessed(scores: Tensor, cases: Tensor, training_cases: int) -> str:
    from sklearn.metrics import roc_auc_score

    ill, well = int(cases.sum()), int((~cases).sum())
    if training_cases < MIN_TRAINING_CASES:
        return f"too few training cases ({training_cases})"
    if min(ill, well) < MIN_HELD_OUT_CASES:
        return f"too few validation cases to tell it from chance ({min(ill, well)})"
    auc = float(roc_auc_score(cases.numpy(), scores.numpy()))
    # The standard error of an AUC by chance, as in the Mann-Whitney test.
    if auc - 0.5 < _ONE_SIDED_90 * math.sqrt((ill + well + 1) / (12 * ill * well)):
        return f"no better than chance (AUC {auc:.2f} on {ill} validation cases)"
    return ""


def nameable_places(predicted: Tensor, stated: Tensor) -> Tensor:
    """[diseases, 2]: whether a draft may name each disease's side, and its zone.

    `predicted` and `stated` [studies, diseases, 2] are 0 where no place is given. The place must
    be right often enough, and more often than a coin by the disease's own cases or by all.
    """
    from scipy.stats import binom

    judged = (predicted > 0) & (stated > 0)
    cases, right = judged.sum(0).numpy(), (judged & (predicted == stated)).sum(0).numpy()

    def convincing(right: np.ndarray, cases: np.ndarray) -> np.ndarray:
        beats_a_coin = binom.sf(right - 1, cases, 0.5) < _PLACE_SIGNIFICANCE
        return np.asarray(beats_a_coin & (right >= _MIN_PLACE_ACCURACY * cases))

    accurate = (cases >= _MIN_PLACE_CASES) & (right >= _MIN_PLACE_ACCURACY * cases)
    overall = convincing(right.sum(0), cases.sum(0))
    return torch.from_numpy(convincing(right, cases) | (accurate & overall))
