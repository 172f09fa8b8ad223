import pytest


def patients(make, read, key, sheet_ids, header_ids):
    """Each kept study's patient, and the reasons for the rest."""
    rows = []
    for n, (in_sheet, in_header) in enumerate(zip(sheet_ids, header_ids, strict=True)):
        make.dicom(f"set/{n}", n, AccessionNumber=str(n), PatientID=in_header)
        rows.append({key: n, "patient_id": in_sheet, "report": "Clear."})
    found = read(make.table("set/t.csv", rows))
    return [study["patient_id"] for study in found.studies.values()], found.reasons


@pytest.mark.parametrize("key", ["accession", "image"])
def test_studies_that_share_either_id_are_one_patients(make, read, key):
    (a, b, c, d), reasons = patients(make, read, key, "AABC", "wxxy")
    assert a == b == c != d and not reasons


@pytest.mark.parametrize("key", ["accession", "image"])
def test_a_row_that_alone_contradicts_its_header_is_rejected(make, read, key):
    found, reasons = patients(make, read, key, ["1", "2", "3", "1"], ["001", "002", "003", "004"])
    assert (len(set(found)), reasons) == (3, ["conflict"])


@pytest.mark.parametrize("key", ["accession", "image"])
def test_one_id_in_every_header_joins_nobody(make, read, key):
    found, _ = patients(make, read, key, "AABCDEFGHIJK", ["ANONYMOUS"] * 12)
    assert len(set(found)) == 11


def test_two_peoples_files_under_one_study_uid_are_not_one_study(make, read):
    make.dicom("f/0", 0, StudyInstanceUID="1.1")
    for n, name in enumerate(("Roe^Ann", "Poe^Bo"), 1):
        make.dicom(f"f/{n}", n, StudyInstanceUID="1.2", PatientName=name)
    assert read("f", max_lost=1).reasons == ["conflict"] * 2
