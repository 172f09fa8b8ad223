from pathlib import Path

import pytest

FIRST, SECOND = "No pneumothorax.", "Small right pneumothorax."
CORRECTED = "There is a right pneumothorax."


def two_versions(make, first, second):
    (row,) = make.rows(1)
    return [row | {"report": FIRST, "view": "PA"} | first, row | {"report": SECOND} | second]


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize(
    ("column", "earlier", "later"),
    [
        ("Report Date", "2021-03-04", "2021-04-03"),
        ("Signed At", "2021-03-04T09:00:00+00:00", "2021-03-04T08:00:00-05:00"),
        ("date", "28/03/2021", "02/04/2021"),
        ("Date Reported", "3/28/2021 9:00 AM", "3/28/2021 1:00 PM"),
        ("verified_on", "01/02/2021", "03/04/2021"),
        ("last_updated", "9 Mar 2021", "10 Mar 2021"),
        ("REPORTDATE", "20210304", "20210403"),
        ("report_date", "44259.5", "44260"),
        ("report_date", "2021-03-04", "44260"),
        ("Version", "9", "10"),
        ("Status", "Preliminary", "FINAL"),
        ("Status", "unverified", "verified"),
        ("Result Status", "F", "C"),
        ("report_status", "", "Amended"),
        ("report_status", "entered-in-error", "final"),
    ],
)
def test_the_latest_version_is_used(make, read, capsys, column, earlier, later, reverse):
    rows = two_versions(make, {column: earlier}, {column: later})
    found = read(make.table("set/t.csv", rows[::-1] if reverse else rows))
    assert found.reports["s0"]["report"] == SECOND
    assert (found.reasons, found.studies["s0"]["views"]) == (["superseded"], ["frontal"])
    assert "the latest is used" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"date": "2021-03-05", "status": "prelim"}, {"date": "2021-03-04", "status": "final"}),
        ({"date": "2021-03-04", "status": "final"}, {"date": "2021-03-04", "status": "corrected"}),
        ({"date": "2021-03-04", "time": "09:00"}, {"date": "2021-03-04", "time": "10:00"}),
    ],
)
def test_date_time_and_status_decide_together(make, read, first, second):
    found = read(make.table("set/t.csv", two_versions(make, first, second)))
    assert found.reports["s0"]["report"] == SECOND


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({}, {}),
        ({"status": "final"}, {"status": "final"}),
        ({"status": "inpatient"}, {"status": "final"}),
        ({"report_date": ""}, {"report_date": "2021-03-04"}),
        ({"report_time": "09:00"}, {"report_time": "10:00"}),
    ],
)
def test_an_unknown_order_names_the_columns_that_would_settle_it(make, read, first, second):
    rows = [*two_versions(make, first, second), *make.rows(1, first=1)]
    found = read(make.table("set/t.csv", rows), max_lost=1)
    assert list(found.studies) == ["s1"]
    assert "report_date or report_status" in found.rejects[0]["reason"]


def test_day_and_month_are_never_guessed(make, read, capsys):
    rows = two_versions(make, {"date": "04/03/2021"}, {"date": "03/04/2021"})
    (other,) = make.rows(1, first=1)
    assert read(make.table("set/t.csv", [*rows, other]), max_lost=1).reasons == ["conflict"] * 2
    assert "line 3: images/0.png, have a latest report that depends on" in capsys.readouterr().err
    for date, latest in (("25/01/2021", SECOND), ("01/25/2021", FIRST)):
        found = read(make.table("set/t.csv", [*rows, other | {"date": date}]))
        assert found.reports["s0"]["report"] == latest


def test_a_correction_for_another_patient_stays_a_conflict(make, read):
    rows = two_versions(make, {"status": "final"}, {"status": "corrected", "patient_id": "p9"})
    found = read(make.table("set/t.csv", [*rows, *make.rows(1, first=1)]), max_lost=1)
    assert found.reasons == ["conflict"] * 2


def test_a_correction_on_the_lateral_row_keeps_the_frontal_image(make, read):
    make.image("set/side.png", 5)
    lateral = {"Stand": "2021-03-05", "image": "side.png", "view": "LL"}
    rows = two_versions(make, {"Stand": "2021-03-04"}, lateral)
    found = read(make.table("set/t.csv", rows), columns={"report_date": "Stand"})
    assert found.studies["s0"]["image_path"] == "set/images/0.png"
    assert found.reports["s0"]["report"] == SECOND


def test_a_correction_appended_to_an_export_replaces_the_report(make, read):
    make.dicom("tree/a", 1, AccessionNumber="007", ViewPosition="PA")
    versions = ((FIRST, "Final"), (SECOND, "Corrected"))
    rows = [{"accession": "007", "report": text, "status": status} for text, status in versions]
    found = read(make.table("sheet/r.csv", rows), images_root="tree")
    assert (found.reports["007"]["report"], found.reasons) == (SECOND, ["superseded"])


@pytest.mark.parametrize(
    "cells",
    [
        {"report": f"FINDINGS: {FIRST}\nIMPRESSION: Normal.\nADDENDUM: {SECOND}"},
        {"report": f"ADDENDUM: {SECOND}\nFINDINGS: {FIRST}"},
        {"report": f"FINDINGS: {FIRST}\nElectronically signed by A. Roe\n** Addendum **\n{SECOND}"},
        {"report": FIRST, "Addendum": SECOND},
    ],
)
def test_an_addendum_is_part_of_the_report(make, read, cells):
    rows = make.rows(2)
    rows[0] |= cells
    rows[1]["report"] += "\nADDENDUM: None."
    found = read(make.table("set/t.csv", rows))
    assert (found.reports["s0"]["report"], found.reasons) == (CORRECTED, [])
    assert found.reports["s0"]["impression"].endswith(SECOND)
    assert found.reports["s1"]["impression"] == "Nodule."


@pytest.mark.parametrize(
    "cells",
    [
        {"report": f"ADDENDUM: {SECOND}"},
        {"status": "Addendum"},
        {"report": "", "addendum": SECOND},
        {"report": f"{FIRST}\nAddendum: {SECOND}", "date": "2021-03-04"},
    ],
)
def test_addenda_in_rows_of_their_own_join_the_report(make, read, cells):
    rows = two_versions(make, {"date": "2021-03-04"}, {"date": "2021-03-05"} | cells)
    rows.append(rows[0] | {"report": "Addendum: Rib fracture.", "date": "2021-03-06"})
    report = read(make.table("set/t.csv", rows)).reports["s0"]
    assert (report["report"], report["impression"]) == (CORRECTED, f"{SECOND} Rib fracture.")


def test_a_correction_replaces_the_addenda_before_it(make, read):
    first, second = two_versions(make, {"addendum": "Edema."}, {"status": "corrected"})
    rows = [first, first | {"report": "ADDENDUM: Rib fracture.", "addendum": ""}, second]
    report = read(make.table("set/t.csv", rows)).reports["s0"]
    assert (report["report"], report["impression"]) == (SECOND, None)


def test_an_addendum_in_a_text_file_is_part_of_the_report(make, read):
    make.image("f/a.png", 1)
    Path("f/a.txt").write_text(f"FINDINGS: {FIRST}\nADDENDUM: {SECOND}")
    assert read("f").reports["a"]["impression"] == SECOND


def test_a_correction_appended_without_date_or_status_is_used(make, read, capsys):
    first, second = two_versions(make, {}, {})
    found = read(make.table("set/t.csv", [first, *make.rows(1, first=1), second]))
    assert (found.reports["s0"]["report"], found.reasons) == (SECOND, ["superseded"])
    assert "the last row's is used" in capsys.readouterr().err


@pytest.mark.parametrize(
    "status", ["Cancelled", "PRELIMINARY", "P", "X", "entered-in-error", "Unsigned", "pending"]
)
def test_a_report_that_is_not_final_is_no_ground_truth(make, read, capsys, status):
    rows = make.rows(3)
    rows[0]["status"], rows[1]["status"] = status, "Final (unchanged)"
    found = read(make.table("set/t.csv", rows))
    assert (list(found.reports), len(found.studies)) == (["s1", "s2"], 3)
    assert "only a preliminary or cancelled report" in capsys.readouterr().err
