import csv
import json

import pytest

import radscribe
from radscribe.cli.evaluate import evaluate
from radscribe.cli.export import export
from radscribe.core.errors import InputError
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS

pytestmark = pytest.mark.usefixtures("no_java")

REFERENCES = (
    'study_id,report\n007,Cardiomegaly.\nb,"Clear lungs,\nno effusion."\n=c,Pneumothorax.\n'
)
PREDICTIONS = "study_id,report\n=c,\n007,Cardiomegaly.\nb,Clear lungs.\n"


@pytest.fixture
def files(tmp_path):
    def write(predictions=PREDICTIONS, references=REFERENCES):
        (tmp_path / "predictions.csv").write_text(predictions)
        (tmp_path / "references.csv").write_text(references)
        return tmp_path / "predictions.csv", tmp_path / "references.csv"

    return write


@pytest.fixture
def result(files, capsys):
    def run(*texts, **options):
        evaluate(*files(*texts), as_json=True, **options)
        return json.loads(capsys.readouterr().out)

    return run


def test_rows_are_joined_on_study_id_and_metric_keys_are_at_the_top(result):
    scores = result()
    assert scores["f1_micro"] == pytest.approx(2 / 3)
    assert set(METRIC_KEYS) <= scores.keys()
    assert set(scores["baselines"]) == {"constant", "shuffled"}
    assert "Empty drafts are scored as saying nothing: 1 of 3." in scores["warnings"]


@pytest.mark.parametrize(("called", "warned"), [(2, False), (3, True)])
def test_findings_in_over_twice_as_many_drafts_as_references_are_warned_of(called, warned):
    def reports(abnormal):
        return {str(n): "Cardiomegaly." if n < abnormal else "Clear lungs." for n in range(4)}

    warnings = radscribe.evaluate(reports(called), reports(1))["warnings"]
    assert any("lean to abnormal" in one for one in warnings) == warned


def test_a_spreadsheets_export_scores_as_the_clean_file_does(result):
    saved = (
        "\ufeffRun 7\r\n\r\nReport;Study ID\r\nClear lungs.;b\r\n;\r\nCardiomegaly.;007\r\n;=c\r\n"
    )
    assert result(saved) == result()


def test_a_hospitals_sheet_is_read_as_ingest_reads_it(files, capsys):
    sheet = (
        "Accession Number,Status,Report Text\n"
        "a,Preliminary,Clear lungs.\n"
        "a,Final,INDICATION: Cough<br>FINDINGS: The heart is enlarged.<br>Signed by Ada Quill\n"
        "b,Final,FINDINGS: The lungs are clear today. IMPRESSION: Left effusion.\n"
        "c,Final,pending\n"
        "d,Cancelled,Clear lungs.\n"
    )
    drafts = "study_id,report\na,The heart is enlarged.\nb,The lungs are clear today.\nc,Edema.\n"
    evaluate(*files(drafts, sheet), as_json=True)
    out, err = capsys.readouterr()
    scores = json.loads(out)
    assert (scores["studies"], scores["bleu_4"]) == (2, pytest.approx(1))
    assert scores["f1_micro"] == pytest.approx(2 / 3)  # The impression has an effusion.
    assert "2 studies are not scored" in " ".join(err.split())


def test_patient_ids_group_the_intervals(result):
    with_patients = "study_id,patient_id,report\n007,p,Cardiomegaly.\nb,p,Clear.\n=c,,Edema.\n"
    assert (result()["patients"], result(PREDICTIONS, with_patients)["patients"]) == (3, 2)


def test_a_workspaces_phrases_add_findings(result, tmp_path):
    (tmp_path / "phrases" / "mention").mkdir(parents=True)
    (tmp_path / "phrases" / "mention" / "Azygos Lobe.txt").write_text("azygos lobe\n")
    table = "study_id,report\na,There is an azygos lobe.\n"
    (row,) = result(table, table, phrases=tmp_path / "phrases")["findings"]
    assert (row["finding"], row["f1"]) == ("Azygos Lobe", 1)
    with pytest.raises(InputError, match="is not a folder"):
        result(phrases=tmp_path / "misspelt")


def test_the_verdict_comes_first_and_warnings_go_to_standard_error(files, capsys):
    evaluate(*files())
    out, err = capsys.readouterr()
    assert out.startswith("Too few references report a finding")
    assert "too few to judge" in out
    assert "warning: METEOR is not scored" in err and "warning" not in out


@pytest.mark.parametrize(
    ("predictions", "message"),
    [
        (
            PREDICTIONS.replace("007", "7"),
            "predictions.csv lacks study_id 007; .* lacks study_id 7",
        ),
        (PREDICTIONS + "b,Again.\n", r"predictions.csv repeats study_id b \(lines 4, 5\)"),
        (PREDICTIONS + ",Whose?\n", "predictions.csv has no study_id on line 5"),
        (PREDICTIONS + "".join(f"x{n},A.\n" for n in range(25)), "x8, x9 and 15 more$"),
        (PREDICTIONS.replace("report", "text"), "has no column report"),
    ],
)
def test_ids_that_do_not_pair_up_are_named(predictions, message, files):
    with pytest.raises(InputError, match=message):
        evaluate(*files(predictions))


def test_other_headings_can_be_named(result, files, tmp_path):
    drafts = PREDICTIONS.replace("study_id,report", "Exam No,Draft")
    truth = REFERENCES.replace("study_id,report", "Exam No,Final Text")
    named = {"id_column": "Exam No", "text_column": "Draft"}
    with pytest.raises(InputError, match=r"has no column draft.* --reference-text-column"):
        result(drafts, truth, **named)
    assert result(drafts, truth, reference_text_column="final text", **named) == result()
    usual = {"reference_id_column": "study_id", "reference_text_column": "report"}
    export(*files(drafts), tmp_path / "out", **named, **usual)
    assert "2,Clear lungs.,b" in (tmp_path / "out/predictions.csv").read_text()


def test_the_patient_column_can_be_named(result):
    with_patients = "study_id,MRN,report\n007,p,Cardiomegaly.\nb,p,Clear.\n=c,,Edema.\n"
    assert result(PREDICTIONS, with_patients, patient_column="MRN")["patients"] == 2
    with pytest.raises(InputError, match="--patient-column"):
        result(patient_column="MRN")


@pytest.mark.parametrize(
    "reports", [["Clear lungs."], ["Clear lungs.", "clear lungs"], ["Clear lungs.", "New edema."]]
)
def test_a_cider_of_zero_for_want_of_different_references_is_explained(reports):
    perfect = {str(n): report for n, report in enumerate(reports)}
    scores = radscribe.evaluate(perfect, perfect)
    assert any("CIDEr is 0" in one for one in scores["warnings"]) == (scores["cider"] == 0)
    assert (scores["cider"] > 0) == ("New edema." in reports)


def test_an_export_has_aligned_rows_with_integer_ids(files, tmp_path):
    for _ in range(2):  # an earlier export may be replaced
        export(*files(), tmp_path / "out")

    def read(name):
        return list(csv.reader((tmp_path / "out" / name).read_text().splitlines()))

    header = ["study_id", "report", "original_id"]
    assert read("predictions.csv") == [
        header,
        ["0", "Cardiomegaly.", "007"],
        ["1", ".", "'=c"],
        ["2", "Clear lungs.", "b"],
    ]
    assert read("references.csv") == [
        header,
        ["0", "Cardiomegaly.", "007"],
        ["1", "Pneumothorax.", "'=c"],
        ["2", "Clear lungs, no effusion.", "b"],
    ]


def test_an_export_never_replaces_the_users_files(files, tmp_path):
    predictions, references = files()
    with pytest.raises(InputError, match="name another folder"):
        export(predictions, references, tmp_path)
    export(predictions, references, tmp_path / "out")
    with pytest.raises(InputError, match="holds the input"):
        export(tmp_path / "out/predictions.csv", tmp_path / "out/references.csv", tmp_path / "out")
    assert predictions.read_text() == PREDICTIONS


def test_a_reference_that_says_nothing_is_left_out_and_such_a_draft_is_scored(capsys):
    drafts = {"a": "Unchanged from prior study.", "b": "Edema."}
    scores = radscribe.evaluate(drafts, {"a": "Edema.", "b": "Report to follow."})
    assert (scores["studies"], scores["history_share"]) == (1, 1)
    assert "1 studies are not scored" in " ".join(capsys.readouterr().err.split())


def test_lists_of_reports_are_refused_by_name():
    with pytest.raises(radscribe.InputError, match="predictions must map each study id"):
        radscribe.evaluate(["No effusion."], {"a": "No effusion."})
