import pytest

from radscribe.cli.label import label
from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry
from radscribe.text.labeler.sections import section_texts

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


def parse_sections(report):
    return {name: " ".join(text.split()) for name, text in section_texts(report).items() if name}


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


def ingested(report):
    entry = reports.add_own_text(Entry("studies.csv, line 2", "1"), {"report": report})
    return entry.indication, entry.findings, entry.impression


@pytest.mark.parametrize(
    ("report", "expected"),
    [
        ("Comparison: None\nLarge left effusion.", ("", "Large left effusion.", "")),
        ("Comparison: CT. Mild edema.", ("", "Mild edema.", "")),
        (
            "Clinical details: SOB.\nXR Chest: Right pneumothorax.",
            ("SOB.", "Right pneumothorax.", ""),
        ),
        ("INDICATION: Cough.\nFINDNGS: Pneumonia.", ("Cough.", "Pneumonia.", "")),
        ("IDICATION: Pneumonia.\nFINDINGS: Clear lungs.", ("Pneumonia.", "Clear lungs.", "")),
        (
            "IMPRESSION: PA and lateral chest: No pneumonia.",
            ("", "", "PA and lateral chest: No pneumonia."),
        ),
        ("IMPRESSION:\nAP CHEST: No edema.", ("", "", "AP CHEST: No edema.")),
        ("TECHNIQUE: Chest: Frontal and Lateral\nFINDINGS: Clear.", ("", "Clear.", "")),
        ("TECHNIQUE: Chest: Frontal and Lateral\nIMPRESSION: Clear.", ("", "", "Clear.")),
        ("TECHNIQUE:\nChest: Frontal and Lateral\n\nMild edema.", ("", "Mild edema.", "")),
        ("CHEST TWO VIEWS: PA and lateral\nFINDINGS: Clear.", ("", "Clear.", "")),
        ("CHEST TWO VIEWS: 3/4/2020\nFINDINGS: Clear.", ("", "Clear.", "")),
        ("FINDINGS: Clear.\nCOMMENT: CT is more sensitive.", ("", "Clear.", "")),
        ("IMPRESSION: Clear.\nCOMMENT: CT is more sensitive.", ("", "", "Clear.")),
        ("IMPRESSION: Clear.\nCOMPARISON: None.\n\nThank you.", ("", "", "Clear.")),
        ("Mild edema.\nCOMMENT: CT is more sensitive.", ("", "Mild edema.", "")),
        (
            "HISTORY: Cough.\nCOMMENT: Mild edema.\nIMPRESSION: Edema.",
            ("Cough.", "Mild edema.", "Edema."),
        ),
        ("FINDINGS: Clear. Note: rotated. No edema.", ("", "Clear. Note: rotated. No edema.", "")),
        (
            "INDICATION: Cough.\n\nKnown left effusion.\n\nIMPRESSION: Clear.",
            ("Cough. Known left effusion.", "", "Clear."),
        ),
        (
            "INDICATION: Cough.\n\nFever for a week.\n\nThe lungs are clear.",
            ("Cough. Fever for a week.", "The lungs are clear.", ""),
        ),
        (
            "HISTORY: MAN WITH\nLEFT EFFUSION\nIMPRESSION: CLEAR.",
            ("MAN WITH LEFT EFFUSION", "", "CLEAR."),
        ),
        (
            "INDICATION: Cough for XXXX\nCOMPARISON:\nFINDINGS: Clear.",
            ("Cough for XXXX", "Clear.", ""),
        ),
        ("INDICATION: Pain in COMPARISON: None. FINDINGS: Clear.", ("Pain in", "Clear.", "")),
        ("## Findings\n**Clear.**\n## Impression\nNormal.", ("", "Clear.", "Normal.")),
        ("RIGHT EFFUSION.\nIMPRESSION: Effusion.", ("", "RIGHT EFFUSION.", "Effusion.")),
    ],
)
def test_ingest_puts_each_text_in_its_section(report, expected):
    assert ingested(report) == expected


def test_a_view_title_in_the_technique_stays_there():
    report = "TECHNIQUE: Chest: Frontal and Lateral"
    assert parse_sections(report) == {"technique": "Chest: Frontal and Lateral"}


@pytest.mark.parametrize(
    "word", ["Compression", "Contusion", "Infection", "Medication", "Depression", "Occlusion"]
)
def test_a_word_that_resembles_a_header_is_not_one(word):
    assert parse_sections(f"FINDINGS: Clear.\n{word}: none.") == {
        "findings": f"Clear. {word}: none."
    }


def test_ingest_names_a_report_with_no_section_to_read(capsys):
    assert ingested("INDICATION: Cough.") == ("Cough.", "", "")
    assert "studies.csv, line 2: the report has text but no findings" in capsys.readouterr().err
    ingested("IMPRESSION: Clear.")
    ingested("")
    assert not capsys.readouterr().err


def test_the_label_command_names_reports_with_no_section_to_read(tmp_path, capsys):
    path = tmp_path / "reports.csv"
    path.write_text('No edema.\nHISTORY: Cough.\n""\n')
    label(path, tmp_path / "labels.csv")
    warning = " ".join(capsys.readouterr().err.split())
    assert "1 of 3 reports have text but no findings" in warning
    assert "(report 2)" in warning
