"""Sheets that give labels, as `validate`, `calibrate`, `pretrain_on` and `check` read them."""

import gzip
import re
from functools import partial
from pathlib import Path

import pytest

from radscribe.cli.check import check
from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError
from radscribe.core.params.data import ImageParams, SourceParams
from radscribe.data.images.pixels import decode
from radscribe.data.sources import catalogue, labels, studies
from radscribe.data.sources.entry import REFERENCE
from radscribe.data.sources.labelled import ingest_labelled

EFFUSION, OPACITY = "Pleural Effusion", "Airspace Opacity"


@pytest.fixture
def sheet(make):
    """Write a sheet from its lines, with an image for each `.png` or `.jpg` that it names."""

    def write(*lines, name="set/t.csv"):
        for number, image in enumerate(re.findall(r"[\w/]+\.(?:png|jpg)", "\n".join(lines))):
            make.image(Path(name).parent / image, number)
        Path(name).write_text("\n".join(lines), encoding="utf-8")
        return Path(name)

    return write


def references(path):
    source = catalogue.recognise(Path(path), "auto", SourceParams(), REFERENCE)
    params, load = ImageParams(size=32, lateral=False), partial(decode, size=32)
    listed = studies.group(catalogue.read(source), "findings", {})
    decoded = [studies.decode(study, params, load) for study in listed]
    return [study.merged() for study in decoded if study.images]


def truth(path, finding=EFFUSION):
    return [entry.known_labels().get(finding) for entry in references(path)]


def films(path):
    ingest_labelled([str(path)], 32, SourceParams(), artifacts.CACHE)
    return schemas.read(artifacts.PRETRAINING_FILMS)


def test_given_labels_overrule_the_report_and_a_blank_falls_back_on_it(sheet):
    rows = (f"{n}.png,Small effusion.,{cell}" for n, cell in enumerate(["1", "0", "", "-1"]))
    entries = references(sheet("image,report,Effusion", *rows))
    assert {entry.findings for entry in entries} == {"Small effusion."}
    assert [entry.known_labels({EFFUSION: True, "Edema": False}) for entry in entries] == [
        {EFFUSION: True, "Edema": False},
        {EFFUSION: False, "Edema": False},
        {EFFUSION: True, "Edema": False},
        {"Edema": False},
    ]


def test_scores_beside_reports_are_no_labels_and_training_reads_no_label(sheet, read):
    scores = sheet(
        "image,report,Effusion", "a.png,Clear.,0.3", "b.png,Clear.,0.6", "c.png,Clear.,1"
    )
    assert truth(scores) == [None] * 3
    mistyped = sheet("image,report,Effusion", "a.png,Clear.,0", "b.png,Clear.,1", "c.png,Clear.,2")
    assert len(read(mistyped).reports) == 3
    with pytest.raises(InputError, match="line 4: effusion is '2'"):
        references(mistyped)


def test_findings_of_normal_or_abnormal_are_labels_and_no_report(sheet):
    path = sheet("image,Findings,Effusion", "a.png,abnormal,1", "b.png,Normal,", "c.png,abnormal,")
    assert [(entry.findings, entry.known_labels()) for entry in references(path)] == [
        ("", {EFFUSION: True, "No Finding": False}),
        ("", {EFFUSION: False, "No Finding": True}),
        ("", {"No Finding": False}),
    ]
    prose = sheet("image,Findings", "a.png,Normal", "b.png,Normal", "c.png,No effusion.")
    assert [(entry.labels, bool(entry.findings)) for entry in references(prose)] == [({}, True)] * 3


@pytest.mark.parametrize(
    "lines",
    [
        ["image,study_id,view,Effusion", "s.png,7,lateral,1", "frontal.png,7.0,PA,", "f.png,8,,0"],
        [
            "Path,No Finding,Pleural Effusion",
            "train/patient00001/study1/view2_lateral.jpg,,1.0",
            "train/patient00001/study1/view1_frontal.jpg,,1.0",
            "train/patient00001/study2/view1_frontal.jpg,,",
        ],
    ],
)
def test_a_frontal_and_its_lateral_are_one_study(sheet, lines):
    path = sheet(*lines)
    first, _ = references(path)
    assert "frontal" in first.path.name
    assert truth(path) == [True, False]
    assert [dict(film["labels"])[EFFUSION] for film in films(path)] == [True, False]


@pytest.mark.parametrize(
    ("votes", "expected"),
    [("0 1 1", True), ("1 0 0", False), ("1 0", None), ("1 -1 -1", None), ("na 1", True)],
)
def test_the_majority_of_readers_decides(sheet, votes, expected):
    rows = (f"a.png,R{n},{vote}" for n, vote in enumerate(votes.split()))
    path = sheet("image_id,rad_id,Effusion", *rows, "b.png,R0,0")
    assert truth(path) == [expected, False]
    assert [dict(film["labels"])[EFFUSION] for film in films(path)] == [
        has for has in (expected, False) if has is not None
    ]


def test_one_readers_rows_of_findings_make_one_vote(sheet):
    rows = ["R1,Effusion", "R1,Mass", "R1,Edema", "R2,Effusion", "R3,No finding"]
    path = sheet("image_id,rad_id,class_name", *(f"a.png,{row}" for row in rows))
    assert truth(path) + truth(path, "Edema") == [True, False]
    path = sheet("image,label", "a.png,Effusion", "a.png,Mass", "a.png,Edema")
    assert truth(path) + truth(path, "Edema") == [True, True]


@pytest.mark.parametrize("heading", ["Image Index,Finding Labels", "image,labels", "file,Findings"])
@pytest.mark.parametrize(
    "cell",
    [
        "Effusion|Atelectasis",
        "Effusion, Atelectasis",
        "atelectasis;EFFUSION",
        "Pleural Effusion and Atelectasis",
        "['Pleural_Effusion', 'Atelectasis']",
    ],
)
def test_a_list_of_findings_is_read_however_it_is_written(sheet, heading, cell):
    path = sheet(heading, f'a.png,"{cell}"', "b.png,No Finding", "c.png,")
    assert truth(path) == truth(path, "Atelectasis") == [True, False, None]


def test_a_name_that_is_not_understood_makes_nothing_absent(sheet, capsys):
    path = sheet("Image Index,Finding Labels", "a.png,Efusion|Mass", "b.png,Mass")
    assert (truth(path), truth(path, "Lung Lesion")) == ([None, False], [True, True])
    assert "efusion" in capsys.readouterr().err


@pytest.mark.parametrize("present", [*labels.NIH_NAMES, "no_finding"])
def test_nihs_names_as_columns_give_the_labels_of_nihs_own_table(sheet, present):
    cells = ",".join(str(int(name == present)) for name in labels.NIH_NAMES)
    (by_column,) = references(sheet(f"image,{','.join(labels.NIH_NAMES)}", f"a.png,{cells}"))
    (listed,) = references(sheet("Image Index,Finding Labels", f"a.png,{present}"))
    assert by_column.labels == listed.labels
    assert listed.known_labels()[OPACITY] == (present in ("infiltration", "consolidation"))


def test_vindrs_headings_and_an_id_without_a_suffix_are_read(sheet, make):
    make.dicom("set/train/ab12.dicom", 1)
    (entry,) = references(sheet("image_id,Nodule/Mass,Pulmonary fibrosis", "ab12,1,0"))
    assert entry.known_labels() == {"Lung Lesion": True, "Fibrosis": False}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("+ - ?", [True, False, None]),
        ("x \u2013 na", [True, False, None]),
        ("1 0 -", [True, False, None]),
        ("1 0 \u22121", [True, False, None]),
    ],
)
def test_signs_and_dashes(sheet, cells, expected):
    rows = (f"{n}.png,{cell}" for n, cell in enumerate(cells.split()))
    assert truth(sheet("image,Effusion", *rows)) == expected


@pytest.mark.parametrize("written", ["10450.0", '"10450,00"', '"10,450"', "10\u00a0450", "010450"])
def test_a_patient_marked_test_is_not_pretrained_on_however_the_id_is_written(sheet, written):
    rows = ["a.png,10450,train,1", f"b.png,{written},test,0", "c.png,2,val,0", "d.png,3,train,1"]
    found = films(sheet("image,patient_id,split,Effusion", *rows))
    assert [(film["film_id"], film["split"]) for film in found] == [
        ("c", "validation"),
        ("d", "train"),
    ]


def test_an_accession_that_became_a_number_finds_its_files(sheet, make):
    make.dicom("set/tree/a", 1, AccessionNumber="4410")
    assert truth(sheet("accession,Effusion", "4410.0,0")) == [False]


@pytest.mark.parametrize("rounded", ["1.23457E+15", "1E+15", "1.23457e15"])
def test_rounded_ids_are_refused(sheet, rounded):
    with pytest.raises(InputError, match="a spreadsheet rounded the id"):
        films(sheet("image,patient,Effusion", f"a.png,{rounded},1", f"b.png,{rounded},0"))


def test_a_day_number_gives_its_year(sheet):
    (entry,) = references(sheet("image,Study Date,Effusion", "a.png,44259,0"))
    assert entry.year == 2021


@pytest.mark.parametrize("name", ["mimic-cxr-2.0.0-chexpert.csv.gz", "labels.csv.gz"])
def test_mimics_table_of_labels_needs_no_reports(make, name):
    for study in (1, 2):
        make.image(f"m/files/p10/p10000001/s5000000{study}/d{study}.jpg", study)
    text = "subject_id,study_id,No Finding,Pleural Effusion\n"
    text += "10000001,50000001,,1.0\n10000001,50000002,,\n"
    Path("m", name).write_bytes(gzip.compress(text.encode()))
    assert truth(Path("m", name)) == [True, False]
    assert [film["patient_id"] for film in films(Path("m", name))] == ["10000001"] * 2


def test_chexperts_labels_are_found_beside_chexpert_plus_and_its_test_set_is_spared(sheet):
    paths = [
        f"{part}/patient0000{n}/study1/view1_frontal.jpg"
        for n, part in enumerate(["train", "valid"])
    ]
    for part, path in zip(("train", "valid"), paths, strict=True):
        sheet("Path,Frontal/Lateral,No Finding,Edema", f"{path},Frontal,,1", name=f"c/{part}.csv")
    plus = "path_to_image,deid_patient_id,section_findings", f"{paths[0]},0,Clear."
    sheet(*plus, name="c/df_chexpert_plus_240401.csv")
    for given in ("c", "c/train.csv"):
        assert [dict(film["labels"]) for film in films(given)] == [
            {"No Finding": False, "Edema": True}
        ]
    assert truth("c/train.csv", "Edema") == [True, True]
    assert [entry.findings for entry in references("c")] == ["Clear."]


def test_rsna_names_no_patient(make):
    make.dicom("rsna/stage_2_train_images/a.dcm", 1, PatientID="a")
    make.table("rsna/stage_2_train_labels.csv", [{"patientId": "a", "Target": 0}])
    assert [film["patient_id"] for film in films("rsna")] == [None]


@pytest.mark.parametrize("header", ["Bild,Effusion", "path,filename,Effusion"])
def test_pretraining_advises_no_param_that_it_ignores(sheet, capsys, header):
    path = sheet(header, "a.png,0")
    for given in (path, path.parent):
        with pytest.raises(InputError) as error:
            films(given)
        message = str(error.value) + capsys.readouterr().err
        assert "Head one `image`" in message and "source.columns" not in message


def test_films_that_the_disk_cannot_hold_are_not_decoded(sheet, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Usage", (), {"free": 1000}))
    with pytest.raises(InputError, match="pretraining on 1 films needs about"):
        films(sheet("image,Effusion", "a.png,0"))
    assert not any(artifacts.CACHE.glob("pretraining/images/32/*"))


def test_texts_that_state_nothing_are_counted(sheet, capsys):
    path = sheet("image,report", "a.png,Report to follow.", "b.png,No effusion.")
    assert [entry.unreadable_report for entry in references(path)] == [True, False]
    assert re.search("1 studies count as having no report.*line 2", capsys.readouterr().err)


def test_check_counts_a_label_sheets_labels(sheet, capsys):
    check(sheet("image,Effusion", "a.png,1", "b.png,0", "c.png,0", "d.png,-1"))
    shown = capsys.readouterr()
    assert re.search("Pleural Effusion +1 +2 +1", shown.out) and "warning" not in shown.err
