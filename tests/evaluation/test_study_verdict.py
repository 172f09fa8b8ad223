import pytest

from benchmarks.study.page import verdict

ABOVE, ACROSS, BELOW = [0.01, 0.03], [-0.01, 0.02], [-0.03, -0.01]


def run(bleu, f1):
    return {"bleu_4": {"interval": bleu}, "f1_micro": {"interval": f1}}


@pytest.mark.parametrize(
    ("runs", "sign", "expected"),
    [
        ([run(ABOVE, ACROSS)], 1, "holds"),
        ([run(ABOVE, ACROSS)], -1, "does not hold"),
        ([run(ACROSS, BELOW)], -1, "holds"),
        ([run(ABOVE, BELOW)], 1, "holds in one metric, and not in the other"),
        ([run(ABOVE, ACROSS), run(ACROSS, ABOVE)], 1, "cannot be told at this size"),
        ([run(None, None)], 1, "cannot be told at this size"),
        ([run(ABOVE, ABOVE), None], 1, "not run"),
    ],
)
def test_a_claim_holds_only_when_one_metric_agrees_in_every_run(runs, sign, expected):
    assert verdict(runs, ["bleu_4", "f1_micro"], sign) == expected
