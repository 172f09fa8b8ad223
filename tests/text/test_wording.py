"""The default draft asserts what is stated, and denies only what is ruled out."""

import random

import pytest

from radscribe.text.labeler import Labeler
from radscribe.text.targets.claims import plain_sentence
from radscribe.text.targets.sentences import SentenceReader
from radscribe.text.tokenization import sentence_tokens
from radscribe.text.wording import ALL_OPEN, OTHERS_OPEN, impression, strict_report

LABELER = Labeler()
READER = SentenceReader(LABELER)
DISEASES = [name for name in LABELER.diseases if name != "No Finding"]
PLEURA = ["Pleural Effusion", "Pneumothorax"]
REASSURING = {"clear", "normal", "acute", "abnormality", "unremarkable", "intact", "free", "large"}
SENTENCES = [
    "The lungs are clear.",
    "The lungs are otherwise clear.",
    "Normal heart size, no acute abnormality.",
    "No acute bony abnormality.",
    "No large effusion.",
    "No free air under the diaphragm.",
    "The mediastinum is unremarkable and the ribs are intact.",
    "No focal consolidation, pleural effusion or pneumothorax.",
    "No airspace opacity, nodule or scarring.",
    "Mild cardiomegaly without edema.",
    "The heart is enlarged but the lungs are clear.",
    "Small left effusion with basal atelectasis.",
    "Right effusion, no left effusion.",
    "A right lower lobe opacity may represent pneumonia.",
    "Stable emphysema and a pacemaker.",
    "No focal.",
]


def read(text):
    return [READER.sentence(tuple(tokens)) for tokens in sentence_tokens(text)]


def test_any_text_comes_to_assert_the_stated_findings_and_deny_only_those_ruled_out():
    rng = random.Random(0)
    for _ in range(400):
        report = " ".join(rng.sample(SENTENCES, rng.randrange(6)))
        order, count = rng.sample(DISEASES, len(DISEASES)), rng.randrange(4)
        stated, ruled_out = set(order[:count]), set(order[count : count + rng.randrange(18)])
        strict = strict_report(report, stated, ruled_out, READER)
        for text in (strict, impression(strict, ruled_out, LABELER)):
            assert LABELER.label(text).found == stated, text
            assert all(one.denies <= ruled_out for one in read(text)), text
            assert all(REASSURING.isdisjoint(one.tokens) for one in read(text)), text
        denied = {m.label for m in LABELER.label(strict).mentions if m.status == "negative"}
        expected = {*PLEURA, "Edema", "Cardiomegaly"}.union(*(one.denies for one in read(report)))
        assert denied <= ruled_out
        assert denied >= expected & ruled_out - {"Consolidation", "Airspace Opacity"}, strict


@pytest.mark.parametrize(
    ("report", "stated", "ruled_out", "expected"),
    [
        ("The lungs are clear.", [], PLEURA, "No pleural effusion or pneumothorax."),
        ("No pneumothorax or effusion.", [], ["Pleural Effusion"], "No pleural effusion."),
        ("No consolidation.", [], ["Consolidation"], ALL_OPEN),
        ("", [], ["Consolidation", "Pneumonia"], "No consolidation."),
        ("No acute abnormality.", [], [], ALL_OPEN),
        ("Mild cardiomegaly. Clear lungs.", ["Cardiomegaly"], [], "Mild cardiomegaly."),
        ("Normal heart size.", ["Cardiomegaly"], [], "The heart is enlarged."),
        (
            "Stable left lower lobe atelectasis and effusion.",
            ["Atelectasis"],
            [],
            "There is atelectasis in the left lower lung.",
        ),
        (
            "Left effusion. New right effusion. Left effusion.",
            ["Pleural Effusion"],
            [],
            "Left effusion. There is a right pleural effusion.",
        ),
    ],
)
def test_strict_wording(report, stated, ruled_out, expected):
    assert strict_report(report, stated, ruled_out, READER) == expected


def test_an_impression_without_findings_does_not_call_the_study_normal():
    assert impression("The lungs are clear.", [], LABELER) == ALL_OPEN
    assert impression("The lungs are clear.", PLEURA, LABELER) == (
        f"No pleural effusion or pneumothorax. {OTHERS_OPEN}"
    )
    assert not LABELER.label(f"{ALL_OPEN} {OTHERS_OPEN}").mentions


@pytest.mark.parametrize("uncertain", [False, True])
def test_the_impression_agrees_with_the_report(uncertain):
    for disease in DISEASES:
        report = plain_sentence(disease, "left", None, uncertain)
        written, summed_up = map(LABELER.label, (report, impression(report, [], LABELER)))
        assert summed_up.diseases == written.diseases
        assert {m.side for m in summed_up.mentions} == {m.side for m in written.mentions}
