"""How well a scorer tells true pairs from mismatched ones, and the scale of its scores."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from radscribe.models.scorer.interface import Scorer
from radscribe.text import tokenization

if TYPE_CHECKING:
    from radscribe.models.training_context import TrainingContext

REFERENCE_TAU, KEPT_SHARE = 0.75, 0.7
"""A fitted `w` lets this share of validation's true pairs reach this tau."""
_LOWEST_COSINE = 0.01
_MAX_STUDIES = 2000


def fit_w(true_cosines: Tensor) -> float:
    return REFERENCE_TAU / max(float(true_cosines.quantile(1 - KEPT_SHARE)), _LOWEST_COSINE)


def validate(scorer: Scorer, context: "TrainingContext") -> tuple[Tensor, float]:
    """The cosines of the true pairs, and their AUC against pairs with a different report."""
    from radscribe.models.calibration.auc import auc  # Drafting need not import scikit-learn.

    examples = context.validation[:_MAX_STUDIES]
    reports = [tokenization.readable(" ".join(example.sentences).split()) for example in examples]
    images = scorer.eval().held_out_vectors([example.study for example in examples], context)
    cosines = images.cpu() @ scorer.encode_reports(reports).cpu().T
    texts = np.unique(reports, return_inverse=True)[1]
    is_true = torch.eye(len(texts), dtype=torch.bool)
    judged = is_true | torch.from_numpy(texts[:, None] != texts)
    area = auc(cosines[judged], is_true[judged].float())
    return cosines.diagonal(), 0.5 if area is None else area
