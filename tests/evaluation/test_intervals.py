"""A 95% interval must hold the true value about 95 times in 100, also where cases are few."""

import numpy as np
import pytest
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score

from radscribe.evaluation.metrics.intervals import estimate, f1_estimate, proportion
from radscribe.evaluation.metrics.ranking import Auc

DRAWS = 200


def coverage(intervals, true):
    return np.mean([low <= true <= high for low, high in intervals])


@pytest.mark.parametrize("hits", [0, 1, 15, 29, 30])
@pytest.mark.parametrize("copies", [1, 10])
def test_a_share_has_the_exact_interval_of_its_patients(hits, copies):
    patients = np.arange(30).repeat(copies)
    result = proportion(patients < hits, np.ones(len(patients)), patients)
    assert result["interval"] == pytest.approx(binomtest(hits, 30).proportion_ci(), abs=1e-6)


def test_a_miss_never_gives_a_higher_lower_bound_than_none():
    patients = np.repeat(np.arange(30), [1] * 25 + [8] * 5)
    lows = [proportion(patients >= n, np.ones(65), patients)["interval"][0] for n in range(30)]
    assert lows[0] == max(lows)


@pytest.mark.parametrize("true", [0.5, 0.95])
def test_shares_are_covered_when_a_patients_studies_agree(true):
    random, intervals = np.random.default_rng(0), []
    for _ in range(DRAWS):
        patients = np.arange(30).repeat(random.geometric(0.4, 30))
        hits = (random.random(30) < true)[patients]
        intervals.append(proportion(hits, np.ones(len(hits)), patients)["interval"])
    assert coverage(intervals, true) >= 0.93


def test_f1_is_covered_at_ten_cases():
    random, intervals = np.random.default_rng(0), []
    for _ in range(DRAWS):
        ill = random.random(100) < 0.1
        stated = random.random(100) < np.where(ill, 0.9, 0.1 / 9)
        intervals.append(f1_estimate(ill & stated, ill | stated, np.arange(100))["interval"])
    assert coverage(intervals, 0.9) >= 0.93


@pytest.mark.parametrize(
    ("true", "spread", "copies"),
    [(0.7, 1, 1), (0.9, 1, 1), (0.97, 1, 1), (0.85, 2, 1), (0.8, 1, 4)],
)
def test_an_auc_is_covered_at_ten_cases_without_being_useless(true, spread, copies):
    random, intervals = np.random.default_rng(0), []
    patients = np.arange(110).repeat(copies)
    ill, shift = patients < 10, norm.ppf(true) * np.hypot(1, spread)
    for _ in range(DRAWS):
        noise = random.normal(size=110)[patients]
        scores = np.where(ill, shift + spread * noise, noise)
        intervals.append(Auc.of(scores, ill, patients).estimate(patients)["interval"])
    assert coverage(intervals, true) >= 0.93
    assert np.ptp(intervals, axis=1).mean() < 0.45


def test_two_equally_good_rankings_are_seldom_told_apart():
    random, intervals = np.random.default_rng(0), []
    patients = np.arange(110)
    ill = patients < 10
    for _ in range(DRAWS):
        a, b = (Auc.of(ill + random.normal(size=110), ill, patients) for _ in "ab")
        intervals.append(estimate(a.samples(patients) - b.samples(patients))["interval"])
    assert coverage(intervals, 0) >= 0.92


def test_a_studys_influence_is_what_the_auc_loses_without_it():
    random = np.random.default_rng(0)
    ill = np.arange(600) < 300
    scores = (ill + random.normal(size=600)).round(1)  # Rounding makes ties.
    auc = Auc.of(scores, ill, np.arange(600))
    for study in (0, 1, 400, 401):
        without = roc_auc_score(np.delete(ill, study), np.delete(scores, study))
        assert auc.influence[study] == pytest.approx(auc.value - without, rel=0.02)
