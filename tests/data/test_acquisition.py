"""The columns that subgroups, worklists and impressions are made from."""

import gzip
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from radscribe.core import schemas
from radscribe.data.images.attributes import parse_projection, parse_year

COLUMNS = ("projection", "scanner", "site", "accession", "year")


def acquisition(study):
    return tuple(study[name] for name in COLUMNS)


def test_a_header_gives_projection_scanner_site_accession_and_year(make, read):
    tags = {"Manufacturer": "Acme", "ManufacturerModelName": "R2", "InstitutionName": "North"}
    make.dicom("f/a", 1, ViewPosition="AP", AccessionNumber="007", StudyDate="20190304", **tags)
    make.dicom("f/b", 2, StudyDate="21800506")
    assert [acquisition(study) for study in read("f").studies.values()] == [
        ("AP", "Acme R2", "North", "007", 2019),
        (None,) * 5,
    ]


def test_a_table_gives_them_and_the_projection_is_that_of_the_stored_image(make, read):
    rows = make.rows(3)
    rows[0] |= {"view": "AP", "Hospital": "North", "Institution": "Trust", "Gerät": "R2"}
    rows[0] |= {"Accession No": "007", "Exam Date": "04/03/2019"}
    rows[1] |= {"view": "frontal", "Hospital": "N/A"}
    rows[2] |= rows[1] | {"image": rows[2]["image"], "view": "PA"}
    studies = read(make.table("set/t.csv", rows), columns={"scanner": "Gerät"}).studies
    assert acquisition(studies["s0"]) == ("AP", "R2", "North", "007", 2019)
    assert acquisition(studies["s1"]) == (None,) * 5


def test_mimic_takes_the_view_code_where_the_position_is_blank(make, read):
    lines = ["dicom_id,ViewPosition,ViewCodeSequence_CodeMeaning"]
    lines += ["a,,left lateral", "b,,antero-posterior", "c,PA,antero-posterior", "d,,Erect"]
    for number, (name, study) in enumerate(zip("abcd", "1123", strict=True)):
        make.image(f"m/files/p10/p1001/s{study}/{name}.jpg", number)
    Path("m/mimic-cxr-2.0.0-metadata.csv.gz").write_bytes(gzip.compress("\n".join(lines).encode()))
    studies = read(make.table("set/t.csv", make.rows(1)), pools=["m"]).studies
    assert [(studies[f"m/{n}"]["views"], studies[f"m/{n}"]["projection"]) for n in "123"] == [
        (["frontal"], "AP"),
        (["frontal"], "PA"),
        (["unknown"], None),
    ]


def test_the_impression_is_kept_only_beside_findings_and_has_no_name(make, read):
    rows = make.rows(3)
    rows[0] |= {"name": "Ada Quill", "report": "FINDINGS: Clear. IMPRESSION: Quill is well."}
    rows[1]["report"] = "FINDINGS: Clear."
    rows[2]["report"] = "Clear."
    table = make.table("set/t.csv", rows)
    kept = [row["impression"] for row in read(table).reports.values()]
    assert kept == ["___ is well.", None, None]
    assert {row["impression"] for row in read(table, section="both").reports.values()} == {None}


def test_a_version_1_file_without_these_columns_reads_them_as_null(tmp_path):
    added = (*COLUMNS, "impression")
    kept = [field for field in schemas.REPORTED_STUDIES if field.name not in added]
    row = {field.name: None for field in kept} | {"study_id": "s", "report": "Clear."}
    path = tmp_path / "train.parquet"
    pq.write_table(pa.Table.from_pylist([row], pa.schema(kept, {"radscribe_format": "1"})), path)
    assert schemas.read(path) == [row | dict.fromkeys(added)]
    assert schemas.read(path, ["study_id", "year"]) == [{"study_id": "s", "year": None}]
    assert schemas.read(path, ["impression"]) == [{"impression": None}]


@pytest.mark.parametrize(
    "text",
    [
        "2021",
        "44259",
        "44259,75",
        "20210304",
        "20210304101500",
        "4.3.2021",
        "2021-03-04 10:15",
        "Mar 4, 2021",
    ],
)
def test_a_year_is_found_in_any_date(text):
    assert parse_year(text) == 2021


def test_a_doubtful_year_or_projection_is_unknown():
    assert [parse_year(text) for text in ("4/3/21", "21000", "19000101")] == [None] * 3
    assert [parse_projection(text) for text in ("AP/PA", "LL", "P.A.")] == [None, None, "PA"]
