import re
from pathlib import Path

import pytest
from PIL import Image

from radscribe.cli.check import check
from radscribe.core.errors import InputError
from radscribe.core.tables import read_table


def test_check_shows_studies_findings_and_rejects(make, capsys):
    rows = make.rows(6)
    for row, split in zip(rows, ["train"] * 3 + ["val", "test", "test"], strict=True):
        row |= {"split": split, "view": "PA", "Befund": row.pop("report")}
    rows[0]["patient_id"] = ""
    rows[5]["image"] = "=gone.png"
    make.image("pool/a.png", 9)
    check(make.table("set/t.csv", rows), ["source.columns.report=Befund", "pools=[pool]"])
    shown = re.sub(" +", " ", capsys.readouterr().out).splitlines()
    for line in ("table table 6 5 5 5 1 1", "train 3 3 3 0 0", "pool 1 1 0 0 1"):
        assert line in shown
    assert "Lung Lesion 3 1 1" in shown and "table: missing: no such image file 1" in shown
    assert read_table(Path("reports/check/rejects.csv")).rows[0]["item"].endswith("7: =gone.png")
    assert Image.open("reports/check/contact_sheet.png").getextrema() == (0, 255)
    assert len(list(Path("reports/check").iterdir())) == 2 and not Path("data").exists()


def test_check_counts_a_finding_that_only_the_impression_names(make, capsys):
    report = "FINDINGS: Heart size is normal. IMPRESSION: Pneumothorax."
    splits = zip(make.rows(3), ("train", "val", "test"), strict=True)
    check(make.table("set/t.csv", [row | {"report": report, "split": s} for row, s in splits]))
    assert re.search(r"Pneumothorax +1 +1 +1", capsys.readouterr().out)


def test_check_leaves_out_and_counts_a_pending_report_and_a_spanish_one(make, capsys):
    rows = make.rows(5)
    for row, split in zip(rows, ["train"] * 3 + ["val", "test"], strict=True):
        row["split"] = split
    rows[0]["report"] = "Report to follow."
    rows[1]["report"] = "Silueta cardiaca normal. Sin edema ni derrame pleural."
    check(make.table("set/t.csv", rows))
    shown, warned = (" ".join(text.split()) for text in capsys.readouterr())
    for line in ("table table 5 5 5 3 ", "train 1 1 ", "pool 2 2 ", "Edema 0 0 0", "Finding 0 0 0"):
        assert line in shown
    assert "2 studies count as having no report" in warned


def test_check_lists_the_rejects_of_a_data_set_that_would_stop_a_run(make):
    rows = [row | {"image": f"gone{n}.png"} for n, row in enumerate(make.rows(3))]
    with pytest.raises(InputError, match="a run would stop: 3 of the 3"):
        check(make.table("set/t.csv", rows))
    assert len(read_table(Path("reports/check/rejects.csv")).rows) == 3


@pytest.mark.parametrize("name", ["rejects.csv", "contact_sheet.png"])
def test_check_replaces_only_its_own_files(make, name):
    table = make.table("set/t.csv", [{"image": make.image("set/a.png", 1).name}])
    for _ in range(2):
        check(table, output=Path("out"))
    mine = make.image(Path("mine/a.png"), 2).rename(Path("mine", name))
    before = mine.read_bytes()
    with pytest.raises(InputError, match="this command did not write it"):
        check(table, output=mine.parent)
    assert mine.read_bytes() == before
    with pytest.raises(InputError, match="would change the input set"):
        check(Path("set"), output=Path("set/out"))


@pytest.mark.parametrize("setting", ["source.colums.report=x", "pools", "pools.a=1", "dataset=[x"])
def test_a_mistaken_setting_is_named(make, setting):
    with pytest.raises(InputError, match=setting[:5]):
        check(Path(), [setting])
