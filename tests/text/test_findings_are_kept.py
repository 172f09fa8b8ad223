import random
import re

import pytest

from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.labeler.labels import findings_of
from radscribe.text.targets.sentences import SentenceReader, findings_in, whole_report

WORDINGS = [
    *["{}."] * 4,
    "{}, unchanged from the prior study.",
    "{} was discussed with Dr. Quill at 10:15.",
    "Dr. Quill was notified of {}.",
    "Again, {} has increased.",
    "{} XXXX, seen by Oduya on 1/2/2020.",
]
LAYOUTS = [
    "{} {} {}",
    "{}\n{}\n{}",
    "FINDINGS: {} {}\nIMPRESSION: {}",
    "FINDINGS: See impression.\nIMPRESSION: {} {} {}",
    "<p><b>FINDINGS:</b></p><p>{}</p><p>IMPRESSION: {}</p><p>ADDENDUM: {}</p>",
    "FINDINGS: {}\\.br\\IMPRESSION: {}\\.br\\Signed by Ada Quill\\.br\\Addendum 1/2/2020: {}",
]


@pytest.fixture(scope="module")
def reader(labeler):
    return SentenceReader(labeler, drop_history=True, findings_first=True, deidentify=True)


def ingested(report, section="findings", **cells):
    entry = reports.add_own_text(Entry("", ""), {"report": report, **cells})
    return {"report": reports.target(entry, section), "impression": reports.rest(entry, section)}


def taught(reader, study):
    target = reader.target(study["report"], whole_report(study))
    return tokenization.readable(token for sentence in target for token in sentence.tokens)


@pytest.mark.parametrize("section", ["findings", "impression", "both"])
def test_cleaning_never_changes_the_findings_of_a_report(reader, invented_sentences, section):
    chance = random.Random(section)
    simple = [one.rstrip(".") for one in invented_sentences if not re.search(r"[:?\n]| - ", one)]
    for _ in range(200):
        parts = [chance.choice(WORDINGS).format(one) for one in chance.sample(simple, 3)]
        report = chance.choice(LAYOUTS).format(*(one[0].upper() + one[1:] for one in parts))
        study = ingested(report, section)
        text = taught(reader, study)
        assert findings_in(report) == findings_in(whole_report(study)) == findings_in(text), report
        assert "quill" not in whole_report(study).lower()
        assert "oduya" not in text.lower()


@pytest.mark.parametrize(
    ("report", "target"),
    [
        (
            "Heart size is normal. Large right pneumothorax was discussed with the referring "
            "physician at 10:15.",
            "Large right pneumothorax. Heart size is normal.",
        ),
        (
            "The right pleural effusion has increased in size. No acute bony abnormality.",
            "There is a right pleural effusion. No acute bony abnormality.",
        ),
        ("Patient: rotated, with a left effusion.", "There is a left pleural effusion."),
        ("Cardiomegaly is unchanged.", "The heart is enlarged."),
        ("FINDINGS: See impression. IMPRESSION: Right pneumonia.", "Right pneumonia."),
        ("IMPRESSION: Right pneumonia.", "Right pneumonia."),
        (
            "Normal heart size. No pneumothorax.\nADDENDUM: Small right apical pneumothorax.",
            "There is a right pneumothorax. Normal heart size.",
        ),
        ("Free air has increased.", "There is free air under the diaphragm."),
        ("No edema\nCardiomegaly", "Cardiomegaly. No edema."),
        ("Atelectasis vs. pneumonia.", "Atelectasis vs pneumonia."),
    ],
)
def test_a_finding_is_kept_or_restated(reader, report, target):
    assert taught(reader, ingested(report)) == target


def test_advice_is_not_taken_for_a_note_of_who_was_told():
    report = "Consideration should be given to CT for the right lung nodule."
    assert ingested(report)["report"] == report


def test_the_scored_section_holds_no_addendum():
    study = ingested("FINDINGS: Clear.\nIMPRESSION: Normal.", addendum="Left effusion.")
    assert study == {"report": "Clear.", "impression": "Normal. Left effusion."}


def test_a_name_in_a_signature_is_no_finding():
    assert ingested("Clear.\nSigned by Ada Swan\nMass General Hospital")["report"] == "Clear."


@pytest.mark.parametrize(
    ("report", "abnormalities"),
    [
        ("Free air under the diaphragm.", {"free air under the diaphragm"}),
        ("Possible right upper lobe cavity.", {"a lung cavity"}),
        ("No pneumothorax, but there is pneumomediastinum.", {"pneumomediastinum"}),
        ("The tube ends in the right main bronchus.", {"a misplaced tube"}),
        ("The tube ends 4 cm above the carina.", set()),
        ("No pneumothorax, free air or adenopathy.", set()),
        ("The pneumomediastinum has resolved.", set()),
        ("INDICATION: Free air.\nFINDINGS: The chest cavity is normal.", set()),
    ],
)
def test_an_abnormality_outside_the_labels_is_not_normal(labeler, report, abnormalities):
    labels = labeler.label(report)
    assert labels.other_abnormalities == abnormalities
    assert labels.is_normal == (not abnormalities)
    assert labels.diseases["No Finding"] == "positive"  # as CheXpert means it


def test_every_finding_can_be_restated(labeler, reader):
    for name in labeler.unseen_findings:
        assert labeler.label(f"There is {name}.").other_abnormalities == {name}
    for disease in labeler.diseases[:-1]:
        for wording in ("There is", "Possible left", "There is bilateral"):
            whole = f"{wording} {disease}."
            said = (mention for one in reader.target("", whole) for mention in one.mentions)
            assert findings_of(said) == findings_in(whole)


def test_a_disease_that_the_user_adds_is_no_longer_unseen(tmp_path):
    (tmp_path / "mention").mkdir()
    (tmp_path / "mention" / "Pneumomediastinum.txt").write_text("pneumomediastinum")
    labeler = Labeler(tmp_path)
    assert "pneumomediastinum" not in labeler.unseen_findings
    assert labeler.label("Pneumomediastinum.").found == {"Pneumomediastinum"}
