import pytest

from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry

BODY = "Heart is normal. Small left effusion."


def findings(report, names=""):
    entry = reports.add_own_text(Entry("", ""), {"report": report, "names": names})
    assert "quill" not in (entry.findings + entry.impression + entry.indication).lower()
    return reports.target(entry, "findings")


@pytest.mark.parametrize(
    "before",
    [
        "",
        "FINDINGS: ",
        "Patient: Ada Quill\nMRN: 123\n\n",
        "PATIENT NAME: QUILL, ADA   DOB: 1/2/1950\nFINDINGS:\n",
        "Name: Ada B. Quill. ",
        "QUILL, ADA\n\n",
        "Dictated by: Ada Quill\n",
        "Referring physician:\nAda Quill\nINDICATION: Cough, per Dr. Quill.\nFINDINGS: ",
    ],
)
@pytest.mark.parametrize(
    "after",
    [
        "",
        " Electronically signed by Ada Quill on 1/2/2020.",
        "\n\nSigned:\nAda\nQuill",
        "\nDictated by ada quill. Workstation 4.",
        "\n\nAda Quill, M.D.\nRadiologist",
        " Ada B. Quill, MD",
        "\n\nAda Quill",
        "\n-- Ada Quill",
        "\nRadiologist: Ada Quill",
        " These findings were discussed with Dr. A. Quill by telephone at 3 p.m. on 1/2.",
        " Results were\n communicated to Ada\n Quill at 10:15.",
        " Ada Quill, RN, was notified.",
        " DR. QUILL WAS PAGED.",
        " Findings called to Quill in the ED.",
        " Reported to Ada Quill at 14:02.",
        "\nIMPRESSION: Effusion.\nReviewed and signed, Ada Quill",
    ],
)
def test_people_are_removed_and_the_findings_stay(before, after):
    assert findings(before + BODY + after) == BODY


def test_a_finding_outlives_the_note_in_its_sentence():
    report = "Large right pneumothorax, discussed with Dr. Quill at 10:00. Ribs are intact."
    assert findings(report) == "Large right pneumothorax. Ribs are intact."


def test_known_names_go_wherever_they_stand_but_ordinary_words_stay():
    report = "Quill has a pacemaker. This may be scar."
    assert findings(report, "QUILL^MAY") == "___ has a pacemaker. This may be scar."
    assert findings("Edema when Mrs. Quill stood.") == "Edema when the patient stood."


@pytest.mark.parametrize(
    "report",
    [
        "No Acute Disease",
        "Heart is normal. The nodule that was\nreported by an outside CT is gone. Ribs intact.",
        "One critical result is a large pneumothorax. The tube is reported to be new.",
        "Lungs: clear. Heart: normal.",
        "Correlate with MR imaging. Known MS. The patient is rotated. No edema.",
        "Nodule reported by an outside CT is not seen. Signs of failure.",
        "LUNGS ARE CLEAR.\nTHE REMAINING STRUCTURES\nARE AS BEFORE.",
        "Stable.\nRight Pleural Effusion",
    ],
)
def test_clinical_text_is_untouched(report):
    assert findings(report) == " ".join(report.split())


def test_findings_need_no_header_of_their_own():
    assert findings(f"{BODY} IMPRESSION: Effusion.") == BODY
    assert findings("CHEST X-RAY\nIMPRESSION: Effusion.") == "Effusion."
