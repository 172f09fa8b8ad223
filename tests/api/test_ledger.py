"""The ledger's files: their number, their key, and those of earlier releases."""

import re
import shutil
from datetime import datetime
from pathlib import Path

import duckdb
import pyarrow.parquet as pq
import pytest

from radscribe import InputError
from radscribe.data.images.attributes import pseudonym
from radscribe.site import ledger
from tests.api.old_ledger import write_old_file


def orthanc_id(number):
    return "-".join([f"{number:08x}"] * 5)


def open_and_close(folder):
    with ledger.opened_for_writing(folder):
        pass


def query(folder, columns):
    return duckdb.sql(f"SELECT {columns} FROM '{folder}/*.parquet' ORDER BY time").fetchall()


@pytest.fixture
def old(tmp_path):
    """Studies 0 and 1 are of one patient, and study 0 was drafted twice."""
    for day, (study, patient) in enumerate([(0, "41"), (1, "0041"), (2, "42"), (0, "41")], 1):
        row = {
            "orthanc_id": orthanc_id(study),
            "images_hash": "abcdef0123456789",
            "accession": f"ACC{study}",
            "patient_id": pseudonym(patient),
            "reason": f"{orthanc_id(8)}: corrupt" if study == 2 else None,
            "warnings": [f"{orthanc_id(9)}: corrupt"],
            "probabilities": {"Edema": day / 8},
        }
        path = write_old_file(tmp_path / "old", datetime(2025, 1, day), [row])
    shutil.copy(path, path.with_name(f".{path.name}.partial"))
    shutil.copy(path, path.with_name(f".{path.name}.0a1b2c3d.partial"))
    return path.parent


def test_an_old_ledger_keeps_its_rows_and_patients_and_loses_every_plain_hash(old):
    unchanged = "time, accession, probabilities"
    before, in_memory = query(old, unchanged), ledger.read_ledger(old)
    open_and_close(old)
    assert (query(old, unchanged), ledger.read_ledger(old)) == (before, in_memory)
    first, second, third = in_memory
    assert first["patient_id"] == second["patient_id"] == ledger.keyer()("41")
    assert first["patient_id"] != third["patient_id"]
    assert (first["probabilities"], first["priority"]) == ({"Edema": 0.5}, None)
    assert third["reason"] == "an image: corrupt"
    assert sorted(path.suffix for path in old.iterdir() if path.name != ".lock") == [".parquet"]
    stored = str(query(old, "*"))
    plain = [pseudonym("41")[3:], "abcdef0123456789", *map(orthanc_id, (0, 1, 2, 8, 9))]
    assert [text for text in plain if text in stored] == []


@pytest.mark.parametrize("steps", range(8))
def test_an_interrupted_migration_loses_and_doubles_nothing(old, monkeypatch, steps):
    def interrupted(function):
        def step(*arguments, **keywords):
            if next(allowed, None) is None:
                raise KeyboardInterrupt
            return function(*arguments, **keywords)

        return step

    expected, allowed = ledger.read_ledger(old), iter(range(steps))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "unlink", interrupted(Path.unlink))
        patch.setattr(Path, "replace", interrupted(Path.replace))
        with pytest.raises(KeyboardInterrupt):
            open_and_close(old)
    assert ledger.read_ledger(old) == expected
    open_and_close(old)
    assert (ledger.read_ledger(old), len(query(old, "key_id"))) == (expected, 4)


def test_another_key_can_read_a_ledger_but_not_add_to_it(old, monkeypatch, tmp_path):
    open_and_close(old)
    rows = ledger.read_ledger(old)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "another account"))
    assert ledger.read_ledger(old) == rows
    assert ledger.keyer()("41") != rows[0]["patient_id"]
    with pytest.raises(InputError, match="another site key"):
        open_and_close(old)


def test_studies_share_files_and_a_running_query_finds_its_bytes_in_place(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger, "_ROWS_PER_FILE", 4)
    sentences = [{"text": "No edema.", "section": "findings", "basis": "ruled_out"}]
    draft = {"sentences": sentences, "check": {"Edema": 0.25}, "read": {"frontal": True}}
    data = {}
    for number in range(10):
        ledger.append(tmp_path, [draft | {"orthanc_id": str(number)}])
        for path in tmp_path.iterdir():
            assert path.read_bytes().startswith(data.get(path, b""))
            data[path] = path.read_bytes()[: -8 - pq.read_metadata(path).serialized_size]
    assert len(data) == 3
    assert query(tmp_path, 'sentences, "check", read') == [tuple(draft.values())] * 10


def test_the_documented_query_lists_old_and_new_studies_once(old):
    open_and_close(old)
    ledger.append(old, [{"orthanc_id": ledger.keyer()(orthanc_id(1)), "priority": 0.5}])
    docs = (Path(__file__).parents[2] / "docs/integration.md").read_text()
    (documented,) = re.findall(r"```sql\n(.*?)```", docs, re.S)
    rows = duckdb.sql(documented.replace("ledger/", f"{old}/")).fetchall()
    assert [row[1] for row in rows] == [None, None, 0.5]


def test_an_empty_file_is_passed_over_and_a_damaged_one_is_named(old):
    (old / "20240101T000000000000.parquet").touch()
    assert len(ledger.read_ledger(old)) == 3
    open_and_close(old)
    assert len(query(old, "time")) == 4
    (old / "1.parquet").write_bytes(b"cut")
    for use in (ledger.read_ledger, open_and_close):
        with pytest.raises(InputError, match=r"1\.parquet is damaged"):
            use(old)


def test_a_ledger_is_not_started_among_other_files_but_keeps_its_own_notes(old, tmp_path):
    for folder in (tmp_path, old):
        (folder / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        open_and_close(tmp_path)
    open_and_close(old)
    assert (old / "notes.txt").read_text() == "mine"
