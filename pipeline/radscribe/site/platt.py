"""A site's own probabilities and thresholds for each finding, by Platt scaling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold

from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array
from radscribe.models.thresholds import Thresholds, cases_needed, rule_out_threshold
from radscribe.site.studies import SiteStudy, scored

FOLDS = 10
_PRIOR_CASES = 3
"""The model's own probabilities weigh as much in the fit as this many of the site's cases."""
_MOST_CALLS_PER_CASE = 2
_FLAT_SLOPE = 0.01
_EPSILON = 1e-12


@dataclass(frozen=True)
class Fit:
    slope: float
    offset: float
    thresholds: Thresholds
    """On the new scale."""
    patients: int
    """How many had the finding."""


def rescaled(probability: Array | float, slope: float, offset: float) -> Array:
    return np.asarray(expit(slope * _logit(probability) + offset))


def fit(
    studies: Sequence[SiteStudy], before: Mapping[str, Thresholds], sensitivity: float
) -> dict[str, Fit]:
    """A finding is ruled out only on the site's own evidence, and only if it is assessed."""
    needed = cases_needed(sensitivity)
    return {name: _fit(studies, name, before[name].state, sensitivity, needed) for name in before}


def applied(study: SiteStudy, fits: Mapping[str, Fit]) -> SiteStudy:
    """The outcomes that the calibrated model gives the study. Its report is not written again."""
    new = replace(study, probabilities={}, findings=[], ruled_out=[], sides={}, stated_sides={})
    for name in sorted(fits.keys() & study.probabilities.keys()):
        one = fits[name]
        p = float(rescaled(study.probabilities[name], one.slope, one.offset))
        new.probabilities[name] = p
        if one.thresholds.state is not None and p > one.thresholds.state:
            new.findings.append(name)
        elif one.thresholds.rule_out is not None and p < one.thresholds.rule_out:
            new.ruled_out.append(name)
    return new


def cross_validated(
    studies: Sequence[SiteStudy],
    before: Mapping[str, Thresholds],
    fits: Mapping[str, Fit],
    sensitivity: float,
) -> list[SiteStudy]:
    """Each study's outcomes under a fit that saw none of its patient's studies."""
    folds = GroupKFold(FOLDS).split(studies, groups=[study.patient_id for study in studies])
    # A fold rules out what the whole does, even if it falls just short of the cases for that.
    needed = {name: np.inf if one.thresholds.rule_out is None else 0 for name, one in fits.items()}
    results = list(studies)
    for train, held_out in folds:
        seen = [studies[i] for i in train]
        fold = {f: _fit(seen, f, before[f].state, sensitivity, needed[f]) for f in fits}
        for i in held_out:
            results[i] = applied(studies[i], fold)
    return results


def _fit(
    studies: Sequence[SiteStudy], name: str, state: float | None, sensitivity: float, needed: float
) -> Fit:
    """The finding is ruled out only if `needed` patients have it."""
    probability, ill, known = scored(studies, name)
    cases = len({study.patient_id for study in known if study.labels[name]})
    rarer = min(ill.sum(), (1 - ill).sum())
    slope, offset = _platt(probability, ill, _PRIOR_CASES / rarer) if rarer else (0, 0)
    if slope <= 0 and rarer < MIN_CASES:
        return Fit(1.0, 0.0, Thresholds(state, None), cases)
    if slope <= 0:  # Cases rank no higher than the others, so each study gets about the prevalence.
        slope, state = _FLAT_SLOPE, None
        offset = float(_logit(ill.mean()) - slope * _logit(probability).mean())
    if state is None:
        return Fit(slope, offset, Thresholds(None, None), cases)
    new = rescaled(probability, slope, offset)
    state = _best_f1(new, ill) if rarer >= MIN_CASES else float(rescaled(state, slope, offset))
    rule_out = rule_out_threshold(new[ill == 1], sensitivity) or float(new[ill == 1].min())
    thresholds = Thresholds(state, min(rule_out, state) if cases >= needed else None)
    return Fit(slope, offset, thresholds, cases)


def _platt(probability: Array, ill: Array, prior: float) -> tuple[float, float]:
    """Each label is mixed with the model's own probability, which shrinks the fit to no change."""
    target = (ill + prior * probability) / (1 + prior)
    # A soft label is one positive and one negative example, with weights that sum to 1.
    regression = LogisticRegression(C=np.inf, tol=1e-8, max_iter=1000).fit(
        np.tile(_logit(probability), 2)[:, None],
        np.repeat([1, 0], len(ill)),
        sample_weight=np.concatenate([target, 1 - target]),
    )
    return float(regression.coef_[0, 0]), float(regression.intercept_[0])


def _best_f1(probability: Array, ill: Array) -> float:
    """Labels are averaged with probabilities, so that a single case cannot decide the threshold.

    Calls are limited, since a weak classifier gets its best F1 by stating a finding everywhere.
    """
    order = np.argsort(-probability)
    cases, calls = ((ill + probability) / 2)[order], np.arange(1, len(ill) + 1)
    f1 = cases.cumsum() / (calls + cases.sum())
    last = int(f1[: min(int(_MOST_CALLS_PER_CASE * ill.sum()), len(ill) - 1)].argmax())
    return float(probability[order[last : last + 2]].mean())


def _logit(probability: Array | float) -> Array:
    return np.asarray(logit(np.clip(probability, _EPSILON, 1 - _EPSILON)))
