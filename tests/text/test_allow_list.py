"""No identifier reaches a training target. Every identifier here is invented."""

import random

import pytest

from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader

LABELER = Labeler()
READER = SentenceReader(LABELER, drop_history=True, deidentify=True)
IDENTIFIERS = [
    "Thandeka Vorobyeva",
    "OKONKWO-BJERRE",
    "zsófia quillfeather",
    "D'Arcangelis, Wrenna",
    "王秀英",
    "Rose White",
    "Frank Long",
    "Mark Swan",
    "14 March 2019",
    "May 3rd, 2021",
    "the third of June",
    "03/11/98",
    "2017-06-21",
    "12.10.2020",
    "(317) 555-0142",
    "+44 20 79 46 09 58",
    "555.0199",
    "five five five nine",
    "MRN 00482913",
    "KX-2291-b",
    "p0417",
    "27",
    "wrenna.q@mailbox.example",
]
FRAMES = [
    "{} has a small left pleural effusion.",
    "There is a small left pleural effusion in {}.",
    "Cardiomegaly, {}, with edema.",
    "The lungs of {} are clear.",
    "Heart size is normal. {}. No pneumothorax.",
    "Unchanged from the prior study of {}.",
    "{}",
]


def written(report, reader=READER):
    return tokenization.readable(token for one in reader.target(report) for token in one.tokens)


def words(text):
    return {token for one in tokenization.sentence_tokens(text) for token in one}


@pytest.mark.parametrize("drop_history", [True, False])
def test_no_word_of_an_identifier_survives_wherever_it_stands(drop_history):
    reader = SentenceReader(LABELER, drop_history, deidentify=True)
    for identifier in IDENTIFIERS:
        for frame in FRAMES:
            left = words(written(frame.format(identifier), reader)) - words(frame)
            assert left <= {"xxxx", ".", ",", "the", "of"}, frame.format(identifier)


@pytest.mark.parametrize("planted", [1, 20])
def test_an_identifier_is_removed_whether_it_is_in_one_report_or_in_5_percent(planted):
    rng = random.Random(planted)
    name = "".join(rng.choice("bdgklmrstvz") + rng.choice("aeiou") for _ in range(4)).title()
    secrets = [name, f"{rng.randint(1, 28)}/07/2016", "555-0173", f"{rng.getrandbits(30)}", "pt93x"]
    reports = ["The heart is enlarged. The lungs are clear."] * 400
    note = f"The heart of {' '.join(secrets)} is enlarged. The lungs of {name} are clear."
    reports[:planted] = [note] * planted
    plain = SentenceReader(LABELER, drop_history=True)
    for reader, leaks in ((plain, True), (READER, False)):
        learned = " ".join(written(report, reader) for report in reports).lower()
        assert [secret.lower() in learned for secret in secrets] == [leaks] * len(secrets)


def test_a_finding_is_kept_with_the_gap_closed_and_any_other_sentence_is_dropped():
    report = "Small left pleural effusion on 4/5/2011. Quillfeather has clear lungs. No edema."
    assert written(report) == "Small left pleural effusion. No edema."


def test_closing_a_gap_never_turns_a_denial_into_a_finding():
    assert written("No edema. Pneumothorax not redemonstrated, Quillfeather.") == "No edema."


def test_a_report_of_nothing_but_identifiers_still_has_a_target():
    assert written("Thandeka Vorobyeva 00482913.") == "Xxxx."


@pytest.mark.parametrize(
    ("report", "kept"),
    [
        ("Edema in Tiny Fields.", "Edema."),
        ("Edema in Mrs. Small.", "Edema."),
        ("edema in vorobyeva small.", "Edema."),
        ("Edema in may.", "Edema."),
        ("Edema in hickman.", "Edema."),
    ],
)
def test_a_clinical_word_is_removed_where_it_is_a_name(report, kept):
    assert written(report) == kept


@pytest.mark.parametrize(
    "report",
    [
        "The small opacity may represent atelectasis.",
        "A swan-ganz catheter and a hickman line are in place.",
        "Kerley b lines and white out of the lung fields.",
        "A 1.5 x 2 cm nodule and a 7mm nodule lie 3-4 cm above the carina.",
        "Healed fractures of the 5th and 6th left ribs and of t12.",
        "The oesophagus is poorly visualised and the hemidiaphragms are flattening.",
        "Nonspecific peribronchial cuffing is redemonstrated bilaterally.",
        "The xxxx are intact.",
    ],
)
def test_ordinary_wording_is_untouched(report):
    assert written(report, SentenceReader(LABELER, deidentify=True)) == report


def test_the_words_of_a_workspace_s_phrases_are_allowed(tmp_path):
    (tmp_path / "mention").mkdir()
    (tmp_path / "mention" / "Worms.txt").write_text("paragonim\nhydatid cyst\n")
    report = "Paragonimiasis. No hydatid cyst."
    assert written(report, SentenceReader(Labeler(tmp_path), deidentify=True)) == report
    assert written(report) == "Xxxx."


def test_single_words_of_an_indication_are_judged_without_neighbours():
    indication = ["Cough", "dyspnoea", "wheezing", "vorobyeva", "may", "white", "1962", "tuesday"]
    assert list(filter(READER.allow_list.is_allowed, indication)) == indication[:3]
