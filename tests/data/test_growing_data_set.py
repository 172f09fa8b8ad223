"""The second week: the image cache, changed files and the frozen test set."""

import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from radscribe.core import artifacts, schemas
from radscribe.core.code_hash import LIBRARY, code_hash
from radscribe.core.errors import InputError
from radscribe.core.params.data import ImageParams
from radscribe.data.images import cache, pixels
from radscribe.data.sources.ingest import ingest
from radscribe.data.sources.survey import survey
from radscribe.data.splits.split import split, write_copies


@pytest.fixture
def decoded(monkeypatch, data_params):
    """Ingest with a cache, and return the names of the files that had to be decoded."""
    names, decode = [], pixels.decode

    def noting(path, size):
        names.append(path.name)
        return decode(path, size)

    def run(root, size=32, **params):
        names.clear()
        images = ImageParams(size=size, lateral=False)
        ingest(data_params(root, **params), images, cache=artifacts.CACHE)
        return sorted(names)

    monkeypatch.setattr(pixels, "decode", noting)
    return run


def outs():
    return {path.name: path.read_bytes() for path in artifacts.IMAGES.parent.iterdir()}


def replace_in_disguise(make, path, number):
    """Another image, with the same size and modification time."""
    before = path.stat()
    make.image(path, number)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_only_new_images_are_decoded_and_the_outs_are_the_same(make, read, decoded):
    make.dicom(
        "set/a", 9, ViewPosition="AP", PatientID="7", PatientAge="061Y", StudyDate="20210304"
    )
    rows = [{"image": "a"}, *make.rows(2)]
    assert decoded(make.table("set/t.csv", rows)) == ["0.png", "1.png", "a"]
    rows[0]["report"] = "Clear."
    assert decoded(make.table("set/t.csv", rows)) == []
    assert decoded(make.table("set/t.csv", make.rows(1, first=2) + rows)) == ["2.png"]
    cached = outs()
    read("set")
    assert outs() == cached


def test_a_damaged_entry_another_size_or_another_decoder_decodes_again(make, decoded, monkeypatch):
    table = make.table("set/t.csv", make.rows(1))
    decoded(table)
    (entry,) = artifacts.CACHE.glob("images/32/*/*")
    whole = entry.read_bytes()
    half, expected = len(whole) // 2, outs()
    zeroed = [whole[:at] + bytes(half) + whole[at + half :] for at in (0, 300, len(whole) - half)]
    for damaged in (whole[:-9], b"", bytes(len(whole)), *zeroed):
        entry.write_bytes(damaged)
        assert [decoded(table), decoded(table)] == [["0.png"], []]
        assert outs() == expected
    assert decoded(table, size=48) == ["0.png"]
    monkeypatch.setattr(cache, "version", lambda library: "newer")
    assert decoded(table) == ["0.png"]


@pytest.mark.parametrize(
    ("file", "added", "again"),
    [
        ("images/pixels.py", "LUMA = 0", True),
        ("images/greyscale.py", "_WORD = 0", True),
        ("images/vocabulary.toml", "chest_wall = 'RIBS'", True),
        ("images/pixels.py", "# A comment", False),
        ("sources/labels.py", "NAMES = {}", False),
    ],
)
def test_the_cache_follows_the_code_that_decodes(make, decoded, monkeypatch, file, added, again):
    table = make.table("set/t.csv", make.rows(1))
    for version in ("before", "after"):
        library = Path(version, "radscribe").absolute()
        shutil.copytree(LIBRARY / "data", library / "data", ignore=shutil.ignore_patterns("*.pyc"))
        if version == "after":
            with (library / "data" / file).open("a") as source:
                print(added, file=source)
        monkeypatch.setattr(cache, "code_hash", partial(code_hash, packages=(library,)))
        names = decoded(table)
    assert names == (["0.png"] if again else [])


def test_the_cache_forgets_a_removed_patient_at_every_size(make, decoded):
    rows = make.rows(3)
    decoded(make.table("set/t.csv", rows), size=48)
    decoded("set")
    assert decoded(make.table("set/t.csv", rows[:1])) == []
    assert len(list(artifacts.CACHE.glob("images/*/*/*"))) == 1


@pytest.mark.parametrize("hash_contents", [False, True])
def test_a_replaced_file_of_the_same_size_and_time_is_noticed(
    make, decoded, data_params, hash_contents
):
    file = make.image("f/a.bmp", 1)
    data = data_params("f", hash_contents=hash_contents)
    before = survey(data)
    decoded("f", hash_contents=hash_contents)
    replace_in_disguise(make, file, 2)
    assert survey(data) != before
    decoded("f", hash_contents=hash_contents)
    assert np.array_equal(np.load(artifacts.IMAGES)[0], pixels.decode(file, 32).pixels)


def test_with_hashed_contents_a_touched_file_is_no_change(make, decoded, data_params):
    file = make.image("f/a.png", 1)
    before = survey(data_params("f", hash_contents=True))
    decoded("f", hash_contents=True)
    os.utime(file, (1, 1))
    assert survey(data_params("f", hash_contents=True)) == before
    assert decoded("f", hash_contents=True) == []


def members(frozen_test=None):
    write_copies(frozen_test=frozen_test)
    split(1, 0, frozen_test=frozen_test)
    studies = schemas.read(artifacts.STUDIES)
    names = ("train", "validation", "test", "pool")
    return {name: {s["study_id"] for s in studies if s["split"] == name} for name in names}


def test_a_frozen_test_set_stays_and_the_new_reports_are_trained_on(make, read):
    rows = make.rows(30)
    read(make.table("set/t.csv", rows))
    first = members()
    Path("frozen.parquet").write_bytes(artifacts.TEST.read_bytes())
    tested = next(row for row in rows if row["study_id"] in first["test"])
    revisit = make.rows(1, first=99)[0] | {"patient_id": tested["patient_id"]}
    read(make.table("set/t.csv", [*rows, *make.rows(30, first=30), revisit]))
    grown, frozen = members(), members("frozen.parquet")
    assert frozen["test"] == first["test"] < grown["test"] - {"s99"}
    assert frozen["train"] == grown["train"] | grown["test"] - first["test"] - {"s99"}
    assert frozen["validation"] == grown["validation"]
    (reject,) = schemas.read(artifacts.REJECTS)
    assert reject["item"].startswith("s99") and "source.frozen_test" in reject["reason"]


def test_a_frozen_list_that_cannot_be_honoured_stops_the_run(make, read, data_params):
    splits = ("train", "val", "test", "test")
    read(
        make.table(
            "set/t.csv", [r | {"split": s} for r, s in zip(make.rows(4), splits, strict=True)]
        )
    )

    def listing(*study_ids):
        return str(make.table("frozen.csv", [{"study_id": one} for one in study_ids]))

    assert members(listing("s2")) == {
        "train": {"s0"},
        "validation": {"s1"},
        "test": {"s2"},
        "pool": set(),
    }
    with pytest.raises(InputError, match=r"1 studies of source\.frozen_test are not in .* s7\)"):
        members(listing("s2", "s7"))
    with pytest.raises(InputError, match=r"not marked test .* s0\)"):
        members(listing("s2", "s0"))
    with pytest.raises(InputError, match=r"source\.frozen_test is gone\.csv"):
        survey(data_params("set", frozen_test="gone.csv"))
    surveys = [survey(data_params("set", frozen_test=listing(one))) for one in ("s2", "s3")]
    assert surveys[0] != surveys[1]
