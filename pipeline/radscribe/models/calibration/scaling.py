"""Fits probabilities, and the thresholds with the best F1, on studies that may be very few.

A threshold fitted per disease on a handful of cases is noise. So each label gets only an offset,
set so that its mean probability equals its prevalence, and a threshold that follows from that
prevalence. One slope and one level of the thresholds are fitted, on all diseases together. A
disease's own slope departs from the shared one only as far as its cases show that it should.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

from radscribe.models.calibration.calibration import Calibration
from radscribe.text.targets.findings import UNKNOWN

_SLOPES = torch.logspace(-0.8, 0.5, 27)
_SLOPE_SPREAD = 0.2
"""The standard deviation of the diseases' log slopes about the shared one."""
_LEVELS = torch.linspace(0.2, 1.4, 49)
_MIN_THRESHOLD, _MAX_THRESHOLD = 0.03, 0.5
_MOST_CALLS_PER_CASE = 2
_PRIOR_STUDIES = 20
"""Validation's rate of findings is shrunk toward training's, as if by this many more studies."""


def fit_scale(calibration: Calibration, logits: Tensor, labels: Tensor, prevalence: Tensor) -> None:
    """`logits` and `labels` are [studies, labels]. A label whose `prevalence` is 0 is never found,
    and one that is unknown in every study keeps its scale."""
    diseases, known = len(calibration.labels.diseases), labels != UNKNOWN
    scaled = _SLOPES[:, None, None] * logits
    offsets = _offsets(scaled, known, prevalence.clamp(1e-6, 1 - 1e-6))
    cross_entropy = F.binary_cross_entropy_with_logits(
        scaled + offsets[:, None], labels.expand_as(scaled), reduction="none"
    )
    losses = (cross_entropy * known).sum(1) * (prevalence > 0)
    losses[:, diseases:] = 0
    # A log-normal prior keeps the slope near 1 where the cases are too few to tell.
    shared = _SLOPES[(losses.sum(1) + _SLOPES.log() ** 2).argmin()]
    best = (losses + ((_SLOPES / shared).log()[:, None] / _SLOPE_SPREAD) ** 2 / 2).argmin(0)
    fitted = known.any(0)
    calibration.slopes[fitted] = _SLOPES[best][fitted]
    calibration.offsets[fitted] = offsets.gather(0, best[None])[0, fitted]

    probabilities = calibration(logits) * known
    options = _threshold_options(probabilities, prevalence * known.sum(0), prevalence)
    f1 = _smooth_f1(options[:, :diseases], probabilities[:, :diseases], labels[:, :diseases] == 1)
    calibration.thresholds[fitted] = options[f1.argmax(), fitted]


def pooled_prevalence(validation_labels: Tensor, train_labels: Tensor, diseases: int) -> Tensor:
    """The class prior of each label, with half a case added so that none is 0 or 1.

    Training reports may have been chosen for their findings, as by a worklist. If they clearly
    have more than validation's, they are scaled down toward as many.
    """
    usual, trained = (one[:, :diseases].sum(1) for one in (validation_labels, train_labels))
    error = torch.cat([usual, trained]).std() * (1 / len(usual) + 1 / len(trained)) ** 0.5
    if trained.mean() - usual.mean() > 2 * error:
        shrunk = (usual.sum() + _PRIOR_STUDIES * trained.mean()) / (len(usual) + _PRIOR_STUDIES)
        ratio, abnormal = shrunk / trained.mean(), 1 - train_labels[:, diseases]
        train_labels = train_labels * ratio
        train_labels[:, diseases] = 1 - abnormal * ratio  # No Finding
    both = torch.cat([validation_labels, train_labels])
    return (both.sum(0) + 0.5) / (len(both) + 1)


def _offsets(logits: Tensor, known: Tensor, prevalence: Tensor) -> Tensor:
    """By bisection, the offsets [slopes, labels] that give each label its prevalence."""
    low = logits.new_full((len(logits), 1, len(prevalence)), -200.0)
    high = -low
    for _ in range(30):
        middle = (low + high) / 2
        expected = ((logits + middle).sigmoid() * known).sum(1, keepdim=True)
        over = expected > prevalence * known.sum(0)
        low, high = low.where(over, middle), middle.where(over, high)
    return low[:, 0]


def _threshold_options(probabilities: Tensor, cases: Tensor, prevalence: Tensor) -> Tensor:
    """Candidate thresholds [levels, labels].

    With one threshold for all labels, a weak classifier gets its best F1 by giving most studies
    the commonest disease and no study a rare one. So each threshold grows with its label's
    prevalence, and is high enough that at most twice as many studies pass it as have the label.
    """
    ranked = probabilities.sort(0, descending=True).values
    allowed = (_MOST_CALLS_PER_CASE * cases).ceil().long()
    call_limit = F.pad(ranked, (0, 0, 0, 1)).gather(0, allowed.clamp_max(len(ranked))[None])
    return (
        (_LEVELS[:, None] * prevalence ** (1 / 3))
        .maximum(call_limit)
        .clamp(_MIN_THRESHOLD, _MAX_THRESHOLD)
    )


def _smooth_f1(thresholds: Tensor, probabilities: Tensor, is_case: Tensor) -> Tensor:
    """Micro-F1 for each row of `thresholds`. A study's label is averaged with its probability,
    so that a single case cannot decide which row is best."""
    cases = (is_case + probabilities) / 2
    called = probabilities > thresholds[:, None]
    return 2 * (called * cases).sum((1, 2)) / (called.sum((1, 2)) + cases.sum())
