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


class Calibration(nn.Module):
    slope: Tensor
    offsets: Tensor
    thresholds: Tensor

    def __init__(self, labels: int, diseases: int) -> None:
        super().__init__()
        self.diseases = diseases
        self.register_buffer("slope", torch.ones(()))
        self.register_buffer("offsets", torch.zeros(labels))
        self.register_buffer("thresholds", torch.full((labels,), _MAX_THRESHOLD))

    def forward(self, logits: Tensor) -> Tensor:
        return (self.slope * logits + self.offsets).sigmoid()

    def margins(self, logits: Tensor) -> Tensor:
        """Logits shifted so that 0, a probability of one half, is the decision threshold."""
        return self.slope * logits + self.offsets - self.thresholds.logit()

    @torch.no_grad()
    def fit(self, logits: Tensor, validation_labels: Tensor, train_labels: Tensor) -> None:
        """`logits` and `validation_labels` are [studies, labels]. The `train_labels` count only
        toward each label's prevalence."""
        logits, validation_labels = logits.float().cpu(), validation_labels.float().cpu()
        has_cases = train_labels.sum(0) > 0
        prevalence = _prevalence(validation_labels, train_labels, self.diseases) * has_cases
        scaled = _SLOPES[:, None, None] * logits
        offsets = _offsets(scaled, prevalence.clamp(1e-6, 1 - 1e-6))
        shifted = (scaled + offsets[:, None])[..., : self.diseases]
        validation_labels = validation_labels[:, : self.diseases]
        cross_entropy = F.binary_cross_entropy_with_logits(
            shifted, validation_labels.expand_as(shifted), reduction="none"
        )
        best = int((cross_entropy * has_cases[: self.diseases]).sum((1, 2)).argmin())
        self.slope.copy_(_SLOPES[best])
        self.offsets.copy_(offsets[best])
        options = _threshold_options((scaled[best] + offsets[best]).sigmoid(), prevalence)
        f1 = _smooth_f1(options[:, : self.diseases], shifted[best].sigmoid(), validation_labels)
        self.thresholds.copy_(options[f1.argmax()])


def _prevalence(validation_labels: Tensor, train_labels: Tensor, diseases: int) -> Tensor:
    """The class prior of each label. Training reports may have been chosen for their findings, as
    by a worklist. If they clearly have more than validation's, they are scaled down to as many."""
    usual, trained = (one[:, :diseases].sum(1) for one in (validation_labels, train_labels))
    error = torch.cat([usual, trained]).std() * (1 / len(usual) + 1 / len(trained)) ** 0.5
    if trained.mean() - usual.mean() > 2 * error:
        train_labels = train_labels * usual.mean() / trained.mean()
        no_finding = slice(diseases, diseases + 1)
        train_labels[:, no_finding] = validation_labels[:, no_finding].mean(0)
    return torch.cat([validation_labels, train_labels]).mean(0)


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
