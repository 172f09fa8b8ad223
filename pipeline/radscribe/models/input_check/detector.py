"""A classifier of the known faults, and a one-class distance for the faults that nobody foresaw."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radscribe.models.input_check.examples import Kind
from radscribe.models.input_check.features import Floats

_HIDDEN_UNITS, _EPOCHS = 128, 8
_MAX_COMPONENTS = 48
_FILMS_PER_COMPONENT = 3


@dataclass(frozen=True)
class Detector:
    mean: Floats
    """[features], over ordinary examples."""
    hidden_weight: Floats
    hidden_bias: Floats
    output_weight: Floats
    output_bias: Floats
    components: Floats
    """[components, features]: the principal axes of ordinary examples."""
    shrinkage: Floats
    """[components]: the share of the squared distance along each axis that is ordinary."""

    def log_odds(self, features: Floats) -> Floats:
        """[n, kinds - 1]: each fault against an ordinary film."""
        hidden = np.maximum((features - self.mean) @ self.hidden_weight + self.hidden_bias, 0)
        logits = hidden @ self.output_weight + self.output_bias
        return logits[:, 1:] - logits[:, :1]

    def distance(self, features: Floats) -> Floats:
        """[n]: the Mahalanobis distance under probabilistic PCA, up to a constant factor."""
        centred = features - self.mean
        explained = (centred @ self.components.T) ** 2 @ self.shrinkage
        return np.sqrt(np.maximum((centred**2).sum(1) - explained, 0))


def fit_detector(features: Floats, kinds: NDArray[np.int64], films: int, seed: int) -> Detector:
    """`films` counts the distinct frontals that the examples were made from."""
    # scikit-learn is slow to import, and drafting does not need it.
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier
    from sklearn.utils.extmath import randomized_svd

    ordinary = features[kinds == Kind.ORDINARY]
    mean = ordinary.mean(0)
    network = MLPClassifier(
        (_HIDDEN_UNITS,),
        alpha=0.02,
        batch_size=min(max(len(kinds) // 40, 64), 256),
        learning_rate_init=3e-3,
        max_iter=_EPOCHS,
        shuffle=False,  # Shuffling once, below, is much faster than in every epoch.
        random_state=seed,
    )
    order = np.random.default_rng(seed).permutation(len(kinds))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network.fit(features[order] - mean, kinds[order])

    # Far fewer axes than films, so that no film's own features can be rebuilt from them.
    count = min(films // _FILMS_PER_COMPONENT, _MAX_COMPONENTS)
    centred = ordinary - mean
    _, singular_values, components = randomized_svd(centred, count, n_iter=2, random_state=seed)
    variances = singular_values**2 + 1e-6
    residual = max((centred**2).sum() - variances.sum(), 0) / (len(mean) - count)
    shrinkage = (1 - residual / variances).clip(0, 1)
    (hidden_weight, output_weight), (hidden_bias, output_bias) = network.coefs_, network.intercepts_
    arrays = (mean, hidden_weight, hidden_bias, output_weight, output_bias, components, shrinkage)
    return Detector(*(np.ascontiguousarray(array, np.float32) for array in arrays))
