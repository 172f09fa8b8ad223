import pytest

from radscribe.core import schemas
from radscribe.core.artifacts import Round
from radscribe.selftraining.rounds import (
    joint_score,
    record_validation,
    summarise,
    why_stopped,
    write_gate,
)


def figures(score, deliverable=True):
    return {"score": score, "deliverable": deliverable}


def play(scores, max_rounds=3, pool=10):
    record_validation(Round(0), {"alone": figures(scores[0])})
    for this in map(Round, (1, 2, 3)):
        closed = write_gate(this, this.number <= max_rounds, pool)
        schemas.write(this.scored, [], schemas.SCORED)
        schemas.write(this.selected, [], schemas.SELECTED)
        record_validation(this, {} if closed else {"alone": figures(scores[this.number])})
    rows = summarise(3)
    return [row["best"] for row in rows], why_stopped(rows, 3, 0.75)


@pytest.mark.parametrize(
    ("scores", "options", "best", "reason"),
    [
        ([1, 2, 2, 9], {}, [False, True, False], "Round 2 did not improve"),
        ([3, 2, 9, 9], {}, [True, False], "Round 1 did not improve"),
        ([1, 2, 3, 4], {"max_rounds": 2}, [False, False, True], "reached max_rounds (2)"),
        ([1, 2, 3, 4], {"pool": 0}, [True], "pool is empty"),
    ],
)
def test_rounds_stop_and_the_best_is_chosen(tmp_path, monkeypatch, scores, options, best, reason):
    monkeypatch.chdir(tmp_path)
    chosen, why = play(scores, **options)
    assert chosen == best
    assert reason in why


@pytest.mark.parametrize(
    ("ensemble", "is_chosen"),
    [(figures(0.504), False), (figures(0.52), True), (figures(0.9, deliverable=False), False)],
)
def test_an_ensemble_must_be_deliverable_and_clearly_better_than_one_network(
    tmp_path, monkeypatch, ensemble, is_chosen
):
    monkeypatch.chdir(tmp_path)
    record_validation(Round(0), {"alone": figures(0.5), "ensemble": ensemble})
    assert summarise(0)[0]["ensemble"] == is_chosen


def test_a_constant_reports_bleu_does_not_outrank_findings():
    constant, reading = {"bleu_4": 0.16, "f1_micro": 0}, {"bleu_4": 0.14, "f1_micro": 0.2}
    assert joint_score(reading) > joint_score(constant)
