import json

import pytest
from scipy import stats

from benchmarks.study import page, records
from benchmarks.study.arms import settings
from radscribe.core.errors import InputError


def record(folder, run, arm="10", seed=0, **changes):
    about = {"arm": arm, "seed": seed, "commit": "a" * 40, "clean": True, "seconds": 1} | changes
    records.write(folder, about, ["start_from.pretrained=/home/roe/chests"], run)


def test_a_difference_is_tested_against_the_spread_between_seeds():
    steady, scattered = page.Difference([0.011, 0.012, 0.013]), page.Difference([0.06, 0.001, 0.02])
    expected = stats.ttest_1samp(scattered.by_seed, 0).confidence_interval()
    assert scattered.interval == pytest.approx(expected)
    assert (steady.verdict, scattered.verdict) == ("higher", "cannot be told")
    assert page.Difference([-0.011, -0.012]).verdict == "lower"
    assert "untested" in page.Difference([0.5]).verdict


def test_the_page_pairs_runs_by_seed_and_lists_the_arms_not_run(finished, tmp_path):
    for arm, seed in [("10", 0), ("10", 1), ("10", 2), ("no-filter", 2)]:
        record(tmp_path, finished, arm, seed)
    stored = (tmp_path / "10-seed-0.json").read_text()
    assert json.loads(stored)["extra"] == ["start_from.pretrained=chests"] and len(stored) < 2000
    page.write(tmp_path / "results.md", records.read_all(tmp_path))
    text = (tmp_path / "results.md").read_text()
    assert "| 10% | 3 | 36 | 0.750 | 0.974 |" in text
    assert "| micro-F1 | +0.220, +0.220, +0.220 | +0.220 | +0.220 to +0.220 | higher |" in text
    assert "filter minus without | mean AUC | +0.000 | +0.000 |  | one seed, so untested |" in text
    assert "Not run: `100`, `tau-0.6`" in text


@pytest.mark.parametrize(
    ("change", "message"),
    [({"commit": "b" * 40}, "mix commits"), ({"clean": False}, "uncommitted")],
)
def test_runs_of_different_code_are_not_published_together(finished, tmp_path, change, message):
    record(tmp_path, finished)
    record(tmp_path, finished, seed=1, **change)
    with pytest.raises(InputError, match=message):
        records.read_all(tmp_path)


def test_an_arm_without_pretraining_overrules_a_pretrained_start():
    paths = {"data_root": "/openi", "pretrain_on": ["/nih"]}
    given = settings("10-plain", 1, paths, ["start_from.pretrained=/chests", "profile=gpu"])
    assert {"pretrain_on=[]", "start_from.pretrained=null", "profile=gpu", "seed=1"} <= set(given)
    assert not any("/nih" in one or "/chests" in one for one in given)
