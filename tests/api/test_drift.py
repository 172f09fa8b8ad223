"""Which months drift's baseline is made of."""

from types import SimpleNamespace

import numpy as np
import pytest

from radscribe.site.drift import drift


def statuses(*months):
    """Each month is its name, its number of patients, and its mean probability."""
    random = np.random.default_rng(0)
    studies = [
        SimpleNamespace(
            patient_id=f"{month} {number}",
            month=month,
            report="",
            scanner=None,
            probabilities={"Edema": random.normal(mean, 0.1)},
        )
        for month, patients, mean in months
        for number in range(patients)
    ]
    return [row["status"] for row in drift(studies)]


@pytest.mark.parametrize(("old", "first"), [("2015-03", "baseline"), ("2024-12", "drift")])
def test_a_few_old_films_from_another_scanner_do_not_stay_the_baseline(old, first):
    months = [(f"2025-0{month}", 200, 0.3) for month in range(1, 5)]
    found = statuses((old, 30, 0.6), *months, ("2025-05", 200, 0.6))
    assert found == ["baseline", first, "stable", "stable", "stable", "drift"]


def test_a_lasting_change_is_flagged_until_it_is_the_norm():
    months = [(f"2025-0{month}", 100 + month, 0.3 if month < 4 else 0.5) for month in range(1, 9)]
    assert statuses(*months)[2:] == ["stable", "drift", "drift", "drift", "stable", "stable"]


def test_a_slow_creep_is_flagged_although_each_month_is_like_the_last():
    months = [(f"2025-{month:02}", 200, 0.3 + 0.01 * month) for month in range(1, 13)]
    found = statuses(*months)
    assert (found[1], "drift" in found) == ("stable", True)
