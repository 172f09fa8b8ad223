"""The area under the ROC curve, for labels that are 1, 0 or unknown."""

from statistics import fmean

from sklearn.metrics import roc_auc_score
from torch import Tensor

from radscribe.text.targets.findings import UNKNOWN

_MIN_CASES = 5


def auc(scores: Tensor, labels: Tensor) -> float | None:
    """None without both a case and a control, or for the scores of a diverged network."""
    known = labels != UNKNOWN
    if len(labels[known].unique()) < 2 or not scores.isfinite().all():
        return None
    return float(roc_auc_score(labels[known].numpy(), scores[known].double().numpy()))


def mean_disease_auc(scores: Tensor, labels: Tensor, diseases: int) -> float | None:
    """Over the diseases with enough cases to judge, or None if none has."""
    judged = (d for d in range(diseases) if (labels[:, d] == 1).sum() >= _MIN_CASES)
    aucs = [value for d in judged if (value := auc(scores[:, d], labels[:, d])) is not None]
    return fmean(aucs) if aucs else None
