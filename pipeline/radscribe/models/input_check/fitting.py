"""Fit the input check, and set its thresholds by cross-validation."""

import math

import numpy as np

from radscribe.core.errors import InputError
from radscribe.models.input_check.check import InputCheck
from radscribe.models.input_check.detector import fit_detector
from radscribe.models.input_check.examples import SOURCE_SIZE, make_examples
from radscribe.models.input_check.features import THUMBNAIL, Floats, Images, describe, resized

_FOLDS = 3
MIN_FRONTALS = 2 * _FOLDS
_MIN_ROUNDS, _MAX_ROUNDS = 20, 700
"""Rounds of examples in each fold. The upper limit bounds the cost."""

_CLASSIFIER_FALSE_ALARMS, _DISTANCE_FALSE_ALARMS = 0.01, 0.01
_TAIL_SCORES = 10
_LOG_ODDS_LIMITS = (0, 4)
"""A fault is never named while it is less likely than none, and a few wrong inputs among the
training films cannot raise the threshold so far that the classifier falls silent."""


def fit_input_check(frontals: Images, laterals: Images, seed: int) -> InputCheck:
    """Learn from [n, size, size] films of one image store. `laterals` may be empty."""
    if len(frontals) < MIN_FRONTALS:
        raise InputError(
            f"the input check needs at least {MIN_FRONTALS} frontal training images, "
            f"and there are {len(frontals)}"
        )
    rng = np.random.default_rng(seed)
    films, side_views = resized(frontals, SOURCE_SIZE), resized(laterals, SOURCE_SIZE)
    unchanged = describe(resized(frontals, THUMBNAIL))
    # Folds are runs of neighbouring rows, which keeps most of a patient's films in one fold.
    folds = np.array_split(np.arange(len(films)), _FOLDS)
    features, kinds = [], []
    for fold in folds:
        rounds = min(_MIN_ROUNDS + len(fold), _MAX_ROUNDS)
        thumbnails, fold_kinds = make_examples(
            films[rng.permutation(fold)], side_views, rounds, rng
        )
        features.append(describe(thumbnails))
        kinds.append(fold_kinds)

    detectors, log_odds, distances = [], [], []
    for number, held_out in enumerate(folds):
        detector = fit_detector(
            np.concatenate(features[:number] + features[number + 1 :]),
            np.concatenate(kinds[:number] + kinds[number + 1 :]),
            films=len(films) - len(held_out),
            seed=int(rng.integers(2**31)),
        )
        detectors.append(detector)
        log_odds.append(detector.log_odds(unchanged[held_out]).max(1))
        distances.append(detector.distance(unchanged[held_out]))
    max_log_odds = _threshold(np.concatenate(log_odds), _CLASSIFIER_FALSE_ALARMS)
    return InputCheck(
        tuple(detectors),
        max_log_odds=float(np.clip(max_log_odds, *_LOG_ODDS_LIMITS)),
        max_distance=_threshold(np.concatenate(distances), _DISTANCE_FALSE_ALARMS),
        frontals=len(frontals),
        laterals=len(laterals),
    )


def _threshold(scores: Floats, false_alarms: float) -> float:
    """The score that this share of ordinary films exceeds.

    A few dozen films have no 99th percentile, so an exponential tail is fitted to the highest
    scores. Its scale comes from their median, which a mislabelled film or two hardly moves.
    """
    tail = min(max(_TAIL_SCORES, round(2 * false_alarms * len(scores))), len(scores) // 2)
    highest = np.sort(scores)[-tail - 1 :]
    scale = np.median(highest[1:] - highest[0]) / math.log(2)
    return float(highest[0] + scale * math.log(tail / len(scores) / false_alarms))
