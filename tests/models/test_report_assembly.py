import pytest

from radscribe.models.generators.beam import BeamConfig
from radscribe.models.generators.hierarchical.assembly import best_reports
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader

TOPICS = [
    {"No pneumothorax or effusion.": -1, "Mild cardiomegaly.": -4},
    {"There is no pneumothorax.": -0.5, "The trachea is midline.": -2},
    {"The bones are intact.": -1},
]


def reports(stop, **search):
    read = SentenceReader(Labeler()).target
    topics = [[(read(one)[0], p) for one, p in options.items()] for options in TOPICS]
    return [
        (" ".join(tokenization.readable(one.tokens) for one in report.sentences), report.log_prob)
        for report in best_reports(topics, stop, BeamConfig(2, 30, **search))
    ]


def test_reports_are_the_likeliest_combinations_up_to_the_stop():
    assert reports(2) == [
        ("No pneumothorax or effusion. There is no pneumothorax.", -1.5),
        ("No pneumothorax or effusion. The trachea is midline.", -3),
    ]


def test_other_words_for_the_same_statement_give_way_to_the_next_beam():
    assert reports(2, block_repeats=True) == [
        ("No pneumothorax or effusion. The trachea is midline.", -3),
        ("Mild cardiomegaly. There is no pneumothorax.", -4.5),
    ]


@pytest.mark.parametrize(("min_tokens", "sentences"), [(5, 1), (6, 2), (11, 3), (99, 3)])
def test_a_short_report_goes_on_past_its_stop(min_tokens, sentences):
    assert reports(1, min_tokens=min_tokens, length_penalty=0)[0][0].count(".") == sentences
