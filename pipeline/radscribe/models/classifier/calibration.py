"""Turns logits into probabilities and decisions, from a validation split that may be tiny.

A threshold fitted per disease on a handful of cases is noise. So each label gets only an offset,
set so that its mean probability equals its prevalence, and a threshold that follows from that
prevalence. One slope and one level of the thresholds are fitted, on all diseases together.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_SLOPES = torch.logspace(-0.8, 0.5, 27)
_LEVELS = torch.linspace(0.2, 1.4, 49)
_MIN_THRESHOLD, _MAX_THRESHOLD = 0.03, 0.5
_MOST_CALLS_PER_CASE = 2
_PRIOR_STUDIES = 20
"""Validation's rate of findings is shrunk toward training's, as if by this many more studies."""
NEVER = 2.0
"""A threshold that no probability reaches."""


class Calibration(nn.Module):
    slopes: Tensor
    offsets: Tensor
    thresholds: Tensor
    rule_out: Tensor
    """[diseases]: a disease is ruled out below this probability, so never where it is 0."""
    place_thresholds: Tensor
    """[diseases, 2]: how likely a case's side, and its zone, must be to be named."""

    def __init__(self, labels: int, diseases: int) -> None:
        super().__init__()
        self.diseases = diseases
        self.register_buffer("slopes", torch.ones(labels))
        self.register_buffer("offsets", torch.zeros(labels))
        self.register_buffer("thresholds", torch.full((labels,), _MAX_THRESHOLD))
        self.register_buffer("rule_out", torch.zeros(diseases))
        self.register_buffer("place_thresholds", torch.full((diseases, 2), NEVER))

    def forward(self, logits: Tensor) -> Tensor:
        return (self.slopes * logits + self.offsets).sigmoid()

    def margins(self, logits: Tensor) -> Tensor:
        """Logits shifted so that 0, a probability of one half, is the decision threshold."""
        return self.slopes * logits + self.offsets - self.thresholds.logit(1e-7)

    @torch.no_grad()
    def fit(
        self, logits: Tensor, validation_labels: Tensor, train_labels: Tensor, is_public: Tensor
    ) -> None:
        """`logits` and `validation_labels` are [studies, labels]. The `train_labels` count only
        toward each label's prevalence. A label that is neither in them nor `is_public` is never
        stated."""
        is_learned = (train_labels.sum(0) > 0) | is_public
        is_learned[self.diseases] = True  # No Finding is possible even if no report was normal.
        prevalence = _prevalence(validation_labels, train_labels, self.diseases) * is_learned
        scaled = _SLOPES[:, None, None] * logits
        offsets = _offsets(scaled, prevalence.clamp(1e-6, 1 - 1e-6))
        shifted = (scaled + offsets[:, None])[..., : self.diseases]
        validation_labels = validation_labels[:, : self.diseases]
        cross_entropy = F.binary_cross_entropy_with_logits(
            shifted, validation_labels.expand_as(shifted), reduction="none"
        )
        # A log-normal prior keeps the slope near 1 where the cases are too few to tell.
        loss = (cross_entropy * is_learned[: self.diseases]).sum((1, 2)) + _SLOPES.log() ** 2
        best = int(loss.argmin())
        self.slopes.fill_(_SLOPES[best])
        self.offsets.copy_(offsets[best])
        options = _threshold_options((scaled[best] + offsets[best]).sigmoid(), prevalence)
        f1 = _smooth_f1(options[:, : self.diseases], shifted[best].sigmoid(), validation_labels)
        self.thresholds.copy_(options[f1.argmax()])


def _prevalence(validation_labels: Tensor, train_labels: Tensor, diseases: int) -> Tensor:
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


def _offsets(logits: Tensor, prevalence: Tensor) -> Tensor:
    """By bisection, the offsets [slopes, labels] that give each label its prevalence."""
    low = logits.new_full((len(logits), 1, len(prevalence)), -200.0)
    high = -low
    for _ in range(30):
        middle = (low + high) / 2
        over = (logits + middle).sigmoid().mean(1, keepdim=True) > prevalence
        low, high = low.where(over, middle), middle.where(over, high)
    return low[:, 0]


def _threshold_options(probabilities: Tensor, prevalence: Tensor) -> Tensor:
    """Candidate thresholds [levels, labels].

    With one threshold for all labels, a weak classifier gets its best F1 by giving most studies
    the commonest disease and no study a rare one. So each threshold grows with its label's
    prevalence, and is high enough that at most twice as many studies pass it as have the label.
    """
    ranked = probabilities.sort(0, descending=True).values
    allowed = (_MOST_CALLS_PER_CASE * prevalence * len(ranked)).ceil().long()
    call_limit = F.pad(ranked, (0, 0, 0, 1)).gather(0, allowed.clamp_max(len(ranked))[None])
    return (
        (_LEVELS[:, None] * prevalence ** (1 / 3))
        .maximum(call_limit)
        .clamp(_MIN_THRESHOLD, _MAX_THRESHOLD)
    )


def _smooth_f1(thresholds: Tensor, probabilities: Tensor, validation_labels: Tensor) -> Tensor:
    """Micro-F1 for each row of `thresholds`. A study's label is averaged with its probability,
    so that a single case cannot decide which row is best."""
    cases = (validation_labels + probabilities) / 2
    called = probabilities > thresholds[:, None]
    return 2 * (called * cases).sum((1, 2)) / (called.sum((1, 2)) + cases.sum())
