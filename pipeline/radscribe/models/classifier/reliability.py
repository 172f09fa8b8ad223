"""How far a model can be trusted, as measured on cases that it did not train on."""

import math
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from radscribe.models.classifier.calibration import NEVER
from radscribe.models.thresholds import rule_out_threshold
from radscribe.text.targets.findings import SIDES

MIN_TRAINING_CASES, MIN_HELD_OUT_CASES = 5, 3
_MIN_AUC_CASES = 5
_MIN_PUBLIC_CASES = 10
_MIN_CONFIDENCE_CASES = 5
_MIN_PLACE_ACCURACY, _MIN_PLACE_CASES, _PLACE_SIGNIFICANCE = 0.85, 3, 0.01
_ONE_SIDED_90 = 1.28


@dataclass(frozen=True)
class Reliability:
    confidence: tuple[float, float] | None
    """Platt scaling of the chance that the classifier gives to a draft's exact findings. None
    where validation had too few right and wrong drafts to fit it."""
    not_assessed: dict[str, str]
    """The diseases that the model has not learned, each with the reason."""
    cases: dict[str, dict[str, int]]
    """Each disease's held-out `site_cases` and `public_cases`."""


@dataclass(frozen=True)
class Scored:
    """One disease's probabilities on held-out studies."""

    cases: Tensor
    controls: Tensor

    @classmethod
    def of(cls, probabilities: Tensor, labels: Tensor) -> "Scored":
        return cls(probabilities[labels == 1], probabilities[labels == 0])

    @property
    def count(self) -> int:
        return min(len(self.cases), len(self.controls))

    @property
    def auc(self) -> float | None:
        if not self.count:
            return None
        ranked = self.controls.sort().values
        below = sum(torch.searchsorted(ranked, self.cases, right=ties) for ties in (False, True))
        return float(torch.as_tensor(below).double().mean()) / (2 * len(ranked))

    @property
    def beats_chance(self) -> bool:
        """By the Mann-Whitney test."""
        ill, well, auc = len(self.cases), len(self.controls), self.auc
        if auc is None:
            return False
        return auc - 0.5 >= _ONE_SIDED_90 * math.sqrt((ill + well + 1) / (12 * ill * well))


def mean_disease_auc(scores: Tensor, labels: Tensor, diseases: int) -> float | None:
    """Over the diseases with enough cases to judge, or None if none has."""
    each = (Scored.of(scores[:, d], labels[:, d]) for d in range(diseases))
    aucs = [one.auc for one in each if len(one.cases) >= _MIN_AUC_CASES and one.auc is not None]
    return fmean(aucs) if aucs else None


def why_not_assessed(site: Scored, public: Scored, training_cases: int, is_public: bool) -> str:
    """Empty for a disease that the site's cases show to be learned, or the public ones unless the
    site's speak against them."""
    is_refuted = site.count >= _MIN_PUBLIC_CASES and (site.auc or 0) <= 0.5
    if public.count >= _MIN_PUBLIC_CASES and public.beats_chance and not is_refuted:
        return ""
    if training_cases < MIN_TRAINING_CASES and not is_public:
        return f"too few training cases ({training_cases})"
    if site.count < MIN_HELD_OUT_CASES:
        return f"too few validation cases to tell it from chance ({site.count})"
    if not site.beats_chance:
        return f"no better than chance (AUC {site.auc:.2f} on {len(site.cases)} validation cases)"
    return ""


def rule_out_below(site: Scored, public: Scored) -> float:
    """It is sensitive on all the cases together, and on each kind that has enough of its own."""
    groups = (site.cases, public.cases, torch.cat([site.cases, public.cases]))
    thresholds = [rule_out_threshold(cases.numpy()) for cases in groups]
    return min((one for one in thresholds if one is not None), default=0.0)


def exact_match_logits(probabilities: Tensor, named: Tensor) -> Tensor:
    """As if diseases were independent, which the scaling then corrects."""
    of_diseases = probabilities[:, : named.shape[1]]
    return of_diseases.where(named, 1 - of_diseases).prod(1).logit(1e-6)


def fit_confidence(
    probabilities: Tensor, named: Tensor, labels: Tensor
) -> tuple[float, float] | None:
    """`named` [studies, diseases] has the diseases that the drafts for validation state."""
    from sklearn.linear_model import LogisticRegression

    diseases = named.shape[1]
    right = (named == (labels[:, :diseases] == 1)).all(1)
    right &= named.any(1) | (labels[:, diseases] == 1)  # An abnormality may have no label.
    if min(int(right.sum()), int((~right).sum())) < _MIN_CONFIDENCE_CASES:
        return None
    logits = exact_match_logits(probabilities, named)
    platt = LogisticRegression().fit(logits[:, None].numpy(), right.numpy())
    return round(float(platt.coef_[0, 0]), 4), round(float(platt.intercept_[0]), 4)


def place_thresholds(details: Tensor, attributes: Tensor) -> Tensor:
    """[diseases, 2]: the lowest probability of a side, and of a zone, from which it was right often
    enough and more often than a coin. It is shared by the diseases that have such cases.

    `details` [studies, diseases, 3, 4] are the logits for studies with these true `attributes`.
    A side is judged on the findings that lie on one side.
    """
    from scipy.stats import binom

    thresholds = torch.full((details.shape[1], 2), NEVER)
    for place in range(2):
        chances, predicted = details[:, :, place].softmax(-1).max(-1)
        stated = attributes[..., 1 + place]
        judged = (stated > 0) & ((stated != SIDES.index("bilateral")) | (place == 1))
        ranked, order = chances[judged].sort(descending=True)
        right, cases = (predicted == stated)[judged][order].cumsum(0), 1 + torch.arange(len(order))
        beats_a_coin = torch.from_numpy(binom.sf(right - 1, cases, 0.5) < _PLACE_SIGNIFICANCE)
        if (enough := beats_a_coin & (right >= _MIN_PLACE_ACCURACY * cases)).any():
            thresholds[judged.sum(0) >= _MIN_PLACE_CASES, place] = ranked[enough].min()
    return thresholds
