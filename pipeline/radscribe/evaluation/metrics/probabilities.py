"""How well probabilities rank studies and are calibrated, under `weights` [samples, studies]."""

import numpy as np

from radscribe.evaluation.metrics.tally import Array, Mask, ratio

BINS = 10


def weighted_auc(scores: Array, ill: Mask, weights: Array) -> Array:
    """A tie counts as half."""
    order = np.argsort(scores[~ill])
    healthy, cases = scores[~ill][order], weights[:, ill]
    # below[:, k] is the weight of the k healthy studies that score lowest.
    below = np.pad(weights[:, ~ill][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    under, up_to = healthy.searchsorted(scores[ill]), healthy.searchsorted(scores[ill], "right")
    ranked_right = (cases * (below[:, under] + below[:, up_to]) / 2).sum(axis=1)
    return ratio(ranked_right, cases.sum(axis=1) * below[:, -1])


def bins(probability: Array) -> Mask:
    """[studies, bins]: which of the bins of equal width each probability is in."""
    return np.eye(BINS, dtype=bool)[np.minimum(probability * BINS, BINS - 1).astype(int)]


def calibration_error(probability: Array, outcome: Mask, weights: Array) -> Array:
    gaps = weights @ (bins(probability) * (probability - outcome)[:, None])
    return ratio(abs(gaps).sum(axis=1), weights.sum(axis=1))
