import pytest

from radscribe.text.labeler.sections import parse_sections

WRAPPED = """\
                                 FINAL REPORT
 EXAMINATION:  CHEST (PORTABLE AP)

 INDICATION:  ___ year old with pneumonia and
 edema  // eval for pneumothorax

 COMPARISON:  ___, which showed a nodule.

 FINDINGS:

 There is a small left
 effusion.

 IMPRESSION:  No pneumothorax.

 NOTIFICATION:  The fracture clinic was called at 10:15 am.
"""


def test_splits_a_wrapped_report():
    assert parse_sections(WRAPPED) == {
        "examination": "CHEST (PORTABLE AP)",
        "indication": "___ year old with pneumonia and edema // eval for pneumothorax",
        "comparison": "___, which showed a nodule.",
        "findings": "There is a small left effusion.",
        "impression": "No pneumothorax.",
        "notification": "The fracture clinic was called at 10:15 am.",
    }


@pytest.mark.parametrize(
    "report",
    [WRAPPED, WRAPPED.lower(), " ".join(WRAPPED.split()), WRAPPED.replace("\n", "\r\n")],
)
def test_only_what_was_seen_is_labelled(labeler, report):
    labels = labeler.label(report)
    assert labels.diseases == {"Pleural Effusion": "positive", "Pneumothorax": "negative"}
    assert labels.patterns == {"small", "left"}


@pytest.mark.parametrize(
    ("header", "name"),
    [
        ("FINDING", "findings"),
        ("PA AND LATERAL VIEWS OF THE CHEST", "findings"),
        ("CHEST, TWO VIEWS", "findings"),
        ("Conclusion", "impression"),
        ("FINDINGS AND IMPRESSION", "impression"),
        ("Findings/Impression", "impression"),
        ("REASON FOR EXAM", "indication"),
        ("REASON FOR THIS EXAMINATION", "indication"),
        ("CLINICAL HISTORY", "indication"),
        ("Clinical impression", "indication"),
        ("Comparisons ", "comparison"),
        ("RECOMMENDATION(S)", "recommendation"),
    ],
)
def test_a_header_has_variants(header, name):
    report = f"TECHNIQUE: Upright.\n{header}: Some words."
    assert parse_sections(report) == {"technique": "Upright.", name: "Some words."}


@pytest.mark.parametrize(
    "report",
    [
        "",
        "The lungs are clear.",
        "Heart: normal. Lungs: clear.",
        "Seen on this study: an effusion.",
        "Clear lungs.\nHistory\nof falls.",
    ],
)
def test_no_headers_give_no_sections(report):
    assert parse_sections(report) == {}


def test_a_header_on_its_own_line_needs_no_colon():
    report = "History\nPneumonia.\n\nFINDINGS\nClear lungs.\nIMPRESSION\nNormal."
    assert parse_sections(report) == {
        "indication": "Pneumonia.",
        "findings": "Clear lungs.",
        "impression": "Normal.",
    }


def test_an_addendum_can_come_first_and_counts(labeler):
    report = "ADDENDUM: A rib fracture.\nHISTORY: Edema.\nFINDINGS: Clear lungs."
    assert parse_sections(report)["findings"] == "Clear lungs."
    assert labeler.label(report).found == {"Fracture"}


def test_findings_without_a_header_are_the_paragraph_after_the_preliminaries():
    report = "HISTORY:\n\nCough.\n\nCOMPARISON: None.\n\nMild edema.\n\nIMPRESSION: Stable."
    assert parse_sections(report) == {
        "indication": "Cough.",
        "comparison": "None.",
        "findings": "Mild edema.",
        "impression": "Stable.",
    }


def test_a_comparison_that_runs_into_the_findings_ends_with_its_sentence(labeler):
    report = "HISTORY: Pneumonia. COMPARISON: CT of a nodule. Mild edema."
    assert labeler.label(report).found == {"Edema"}


def test_an_organs_heading_ends_the_indication(labeler):
    report = "INDICATION: Pneumonia.\nHeart: enlarged.\nLungs: clear."
    assert parse_sections(report)["findings"] == "Heart: enlarged. Lungs: clear."
    assert labeler.label(report).found == {"Cardiomegaly"}


def test_sections_of_one_name_are_joined():
    assert parse_sections("HISTORY: Cough. INDICATION: Fever.") == {"indication": "Cough. Fever."}
