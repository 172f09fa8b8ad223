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


@pytest.mark.parametrize(
    ("addendum", "pneumothorax"),
    [
        ("The pneumothorax is on the left, not the right.", "There is a left pneumothorax."),
        ("The pneumothorax is left-sided.", "There is a left pneumothorax."),
        ("The abnormality is on the left rather than the right.", "There is a left pneumothorax."),
        ('"Right pneumothorax" should read "left".', "There is a left pneumothorax."),
        ("The pneumothorax is on the left, per Dr. Quill.", "There is a left pneumothorax."),
        ("The line thought to be a pneumothorax is a skin fold.", "No pneumothorax."),
        ("The preliminary report of pneumothorax was incorrect.", "No pneumothorax."),
        ("As discussed with Dr. Quill, there is no pneumothorax.", "No pneumothorax."),
    ],
)
def test_an_addendum_corrects_the_text_that_is_learnt(addendum, pneumothorax):
    report = "FINDINGS: Normal heart. Small right pneumothorax.\nIMPRESSION: Right pneumothorax."
    expected = {"report": f"Normal heart. {pneumothorax}", "impression": pneumothorax}
    assert ingested(f"{report}\nADDENDUM: {addendum}") == expected
    assert ingested(report, addendum=addendum) == expected


def test_a_correction_spares_the_other_findings_of_its_sentence():
    study = ingested("Right pneumothorax and left effusion.\nADDENDUM: No pneumothorax.")
    assert study["report"] == "There is a left pleural effusion. No pneumothorax."


@pytest.mark.parametrize(
    ("report", "side"),
    [
        ("Right effusion.\nADDENDUM: There is also a left effusion.", "bilateral"),
        ("Bilateral effusions.\nADDENDUM: There is no right effusion.", "left"),
        ("The effusion is on the left, not the right.", "left"),
        ("There is a left, not right, effusion.", "left"),
    ],
)
def test_a_side_is_added_or_taken_back(report, side):
    for text in (report, whole_report(ingested(report))):
        assert findings_in(text) == {"Pleural Effusion": ("positive", side)}


def test_a_report_that_is_withdrawn_is_not_learnt():
    study = ingested("Clear lungs. Edema.\nADDENDUM: This was dictated on the wrong patient.")
    assert study == {"report": "", "impression": ""}


@pytest.mark.parametrize(
    "report",
    [
        "Report to follow.",
        "Nondiagnostic exam. Please repeat.",
        "FINDINGS: Pending.\nIMPRESSION: Awaiting review by the radiologist.",
        "The lungs cannot be evaluated because of motion.",
        "No report is available for this outside study.",
        "Images were imported for comparison only and have not been read.",
        "PA and lateral views of the chest were obtained.",
        "Exam cancelled: the patient declined.",
        "No interval change.",
        "Abnormal chest.",
        "The film is not clear, and must be repeated.",
        "Silueta cardiaca normal. No se observa derrame pleural.",
        "Derrame pleural bilateral. No edema.",
        "Sin edema ni consolidación.",
        "Pas de pneumothorax. Coeur de taille normale.",
        "Kein Pneumothorax.",
        "Cor normal. Pulmo infiltrat.",
    ],
)
def test_text_that_states_and_denies_nothing_is_no_report(labeler, report):
    assert labeler.label(report).diseases == {}
    entry = reports.add_own_text(Entry("", ""), {"report": report})
    assert entry.unreadable_report
    assert reports.target(entry, "both") == ""


@pytest.mark.parametrize(
    "report",
    [
        "Normal chest.",
        "Normal.",
        "Negative",
        "NAD",
        "No acute disease.",
        "No significant abnormality detected.",
        "Nothing acute.",
        "Unremarkable examination.",
        "Both lung fields are clear.",
        "Within normal limits.",
        "Calcified granuloma.",
        "Limited by motion. No gross pneumothorax.",
        "No active disease. Reviewed with José García.",
    ],
)
def test_a_short_normal_report_stays(labeler, report):
    assert labeler.label(report).is_normal
    assert ingested(report)["report"]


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
