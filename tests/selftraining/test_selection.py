from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

from radscribe.core import schemas
from radscribe.core.params.profile import SelectionParams
from radscribe.selftraining.mixture import Mixture, PseudoPairs, batch_shares
from radscribe.selftraining.selection import select_pairs

HUMAN = {"a": set(), "b": {"Edema"}}


def pair(study, report="Clear.", score=0.9, findings=()):
    return {"study_id": study, "report": report, "medclip_score": score, "findings": list(findings)}


def select(folder, pairs, balance=True, max_repeats=50, **others):
    schemas.write(folder / "scored", pairs, schemas.SCORED)
    params = SelectionParams(balance=balance, max_repeats=max_repeats, **others)
    select_pairs(folder / "selected", folder / "scored", 0.75, params, HUMAN)
    return schemas.read(folder / "selected")


def shares(selected, key):
    total, sums = sum(row["weight"] for row in selected), Counter()
    for row in selected:
        sums[row[key]] += row["weight"] / total
    return sums


def test_the_plain_rule_keeps_pairs_at_or_above_tau_alike(tmp_path):
    pairs = [pair("x", score=0.7499), pair("y", score=0.75), pair("y"), pair("z")]
    selected = select(tmp_path, pairs, balance=False)
    assert [(row["study_id"], row["weight"]) for row in selected] == [("y", 1), ("y", 1), ("z", 1)]


def test_an_images_beams_share_one_vote(tmp_path):
    selected = select(tmp_path, [pair("x", "A."), pair("x", "B."), pair("x", "C."), pair("y")])
    assert shares(selected, "study_id") == approx({"x": 0.5, "y": 0.5})


def test_one_text_counts_for_at_most_max_repeats_images(tmp_path):
    pairs = [pair(f"s{n}") for n in range(9)] + [pair("other", "Normal.")]
    assert shares(select(tmp_path, pairs, max_repeats=3), "report")["Clear."] == approx(0.75)


def test_without_max_repeats_every_image_counts_alike(tmp_path):
    pairs = [pair(f"s{n}") for n in range(99)] + [pair("other", "Normal.")]
    assert shares(select(tmp_path, pairs, max_repeats=None), "report")["Clear."] == approx(0.99)


def test_a_finding_gets_back_its_share_of_the_human_reports(tmp_path):
    pairs = [pair(f"s{n}") for n in range(4)] + [pair("ill", "Edema.", findings=["Edema"])]
    assert shares(select(tmp_path, pairs), "report")["Edema."] == approx(0.5)


def test_without_a_boost_a_finding_keeps_the_share_that_the_filter_left(tmp_path):
    pairs = [pair(f"s{n}") for n in range(4)] + [pair("ill", "Edema.", findings=["Edema"])]
    assert shares(select(tmp_path, pairs, max_boost=None), "report")["Edema."] == approx(0.2)


def test_the_best_candidate_filter_keeps_one_pair_an_image(tmp_path):
    pairs = [pair("x", "A.", 0.8), pair("x", "B.", 0.9), pair("y", "C.", 0.7), pair("z", "D.")]
    assert [row["report"] for row in select(tmp_path, pairs, filter="best_candidate")] == [
        "B.",
        "D.",
    ]


@pytest.mark.parametrize(
    ("human", "pool", "expected"),
    [(100, 900, (4, 24)), (100, 0, (28, 0)), (1000, 20, (27, 1))],
    ids=["1 to 6", "no pool", "a tiny pool"],
)
def test_a_batch_is_one_to_m_unless_the_pool_is_tiny(human, pool, expected):
    assert batch_shares(28, 6, human, pool) == expected


def test_pseudo_pairs_are_drawn_by_weight_with_their_own_image(tmp_path):
    rows = [pair("x", "X.") | {"weight": 3.0}, pair("y", "Y.") | {"weight": 1.0}]
    rows[0]["probabilities"] = [0.25]
    schemas.write(tmp_path / "selected", rows, schemas.SELECTED)
    pool = pa.table({"study_id": ["y", "unused", "x"], "image_rows": [[0], [1], [2]]})
    pseudo = PseudoPairs(tmp_path / "selected", pool, tmp_path)
    drawn = pseudo.draw(2000, np.random.default_rng(0))
    counts = Counter((row["report"], *row["image_rows"]) for row in drawn)
    assert counts == approx({("X.", 2): 1500, ("Y.", 0): 500}, abs=60)
    assert all((row["probabilities"] == [0.25]) == (row["report"] == "X.") for row in drawn)
    batch = Mixture([{"report": "Human."}], pseudo, 4, 3, 0)(step=0)
    assert [row["report"] == "Human." for row in batch] == [True, False, False, False]
