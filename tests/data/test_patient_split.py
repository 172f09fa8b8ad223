from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.data.phantom.dataset import make as make_phantom
from radscribe.data.splits import patients
from radscribe.data.splits.duplicates import find_copies, overlap
from radscribe.data.splits.split import split, write_copies


def members(fraction=1, seed=0, **options):
    write_copies()
    split(fraction, seed, **options)
    found = {name: set() for name in ("train", "validation", "test", "pool")}
    for study in schemas.read(artifacts.STUDIES):
        found[study["split"]].add(study["study_id"])
    return found


def marked(make, *splits):
    rows = make.rows(len(splits))
    return [row | {"split": name} for row, name in zip(rows, splits, strict=True)]


def test_patients_split_seven_to_one_to_two_and_new_data_moves_nobody():
    studies = [
        {"study_id": f"s{n}", "patient_id": f"p{n // 2}", "publisher_split": None}
        for n in range(6000)
    ]
    reported = {study["study_id"] for study in studies}
    splits, left_out = patients.assign(studies, reported)
    shares = [list(splits.values()).count(name) / 6000 for name in ("train", "validation", "test")]
    assert shares == pytest.approx([0.7, 0.1, 0.2], abs=0.02) and not left_out
    assert all(splits[f"s{n}"] == splits[f"s{n + 1}"] for n in range(0, 6000, 2))
    assert patients.assign(studies[:500], reported)[0].items() <= splits.items()


def test_budgets_nest_and_the_seed_moves_only_the_budget(make, read):
    read(make.table("set/t.csv", make.rows(60)))
    whole, half, other = members(), members(0.5), members(0.5, seed=1)
    tenth = members(0.1)
    assert tenth["train"] < half["train"] < whole["train"] and half["train"] != other["train"]
    assert len(tenth["train"]) == round(0.1 * len(whole["train"]))
    assert (other["validation"], other["test"]) == (whole["validation"], whole["test"])
    hidden = {row["study_id"] for row in schemas.read(artifacts.HIDDEN)}
    assert hidden == tenth["pool"] == whole["train"] - tenth["train"]
    assert {row["study_id"] for row in schemas.read(artifacts.TRAIN)} == tenth["train"]
    assert len(members(1e-6)["train"]) == 1


def test_a_new_seed_does_not_search_for_copies_again(make, read):
    read(make.table("set/t.csv", make.rows(30)))
    members()
    artifacts.IMAGES.unlink()
    split(0.5, 1)
    assert schemas.read(artifacts.HIDDEN)


@pytest.mark.parametrize(
    ("asked", "validating", "crossed"),
    [("auto", 39, True), ("auto", 40, False), (False, 2, False), (True, 40, True)],
)
def test_cross_validation_starts_when_validation_is_small(make, read, asked, validating, crossed):
    read(make.table("set/t.csv", marked(make, "train", "test", *["val"] * validating)))
    members(cross_validation=asked)
    train, validation = map(schemas.read, (artifacts.TRAIN, artifacts.VALIDATION))
    assert (train == validation, len(validation)) == (crossed, validating + crossed)


def test_validation_beyond_the_budget_is_neither_read_nor_pooled(make, read):
    read(make.table("set/t.csv", marked(make, *["train"] * 8, *["val"] * 8, "test")))
    found = members(0.25, budget_validation=True)
    assert [len(found[name]) for name in ("train", "validation", "pool")] == [2, 2, 6]
    assert found["pool"] == members(0.25)["pool"]


def test_hidden_and_test_text_reaches_no_other_out(make, read):
    rows = make.rows(40)
    outs = (
        artifacts.STUDIES,
        artifacts.TRAIN,
        artifacts.VALIDATION,
        artifacts.IMAGES,
        artifacts.HIDDEN,
    )
    read(make.table("set/t.csv", rows))
    found = members(0.3)
    before = [path.read_bytes() for path in outs]
    for row in rows:
        if row["study_id"] in found["pool"] | found["test"]:
            row["report"] = "INDICATION: Other. FINDINGS: Scrambled words. No edema."
    read(make.table("set/t.csv", rows))
    members(0.3)
    assert [p for p, old in zip(outs, before, strict=True) if p.read_bytes() != old] == [outs[-1]]


def test_no_study_of_a_held_out_patient_is_in_training_or_the_pool(make, read):
    rows = marked(make, "Train", "val", "TEST", "train", "", "test", "", "test")
    rows[2]["patient_id"] = "007"
    rows[3]["patient_id"] = "007"
    rows[4]["patient_id"] = "p1"
    rows[5]["report"] = ""
    make.dicom("pool/a", 50, PatientID="7")
    make.dicom("pool/b", 51, PatientID="p0")
    read(make.table("set/t.csv", rows), pools=["pool"])
    assert members() == {
        "train": {"s0"},
        "validation": {"s1"},
        "test": {"s2", "s7"},
        "pool": {"s6", "pool/b"},
    }
    rejects = schemas.read(artifacts.REJECTS)
    assert [row["item"].split(":")[0] for row in rejects] == ["s3", "s4", "s5", "pool/a"]
    assert all(row["reason"].startswith("held-out patient") for row in rejects)


def test_a_split_column_without_validation_lends_it_training_patients(make, read):
    read(make.table("set/t.csv", marked(make, *["train"] * 4, "test")))
    found = members()
    assert found["test"] == {"s4"} and found["validation"] and found["train"]
    assert members(seed=5)["validation"] == found["validation"]


def test_an_empty_split_is_an_error(make, read):
    rows = marked(make, "train", "val")
    read(make.table("set/t.csv", rows))
    with pytest.raises(InputError, match="no study with a report is in test"):
        members()
    read("set/images")
    with pytest.raises(InputError, match="belongs in pools"):
        members()


def test_a_resized_and_renamed_test_image_leaves_the_pool(make, read):
    make.table("set/t.csv", marked(make, "train", "val", "test"))
    for n in range(3):
        Image.fromarray(make_phantom(n).pixels).save(f"set/images/{n}.png")
    Path("pool").mkdir()
    Image.fromarray(make_phantom(2).pixels).resize((299, 299)).save("pool/copy.jpg", quality=80)
    Image.fromarray(make_phantom(3).pixels).save("pool/other.png")
    read("set", pools=["pool"], size=112)
    assert members()["pool"] == {"pool/other"}
    (reject,) = schemas.read(artifacts.REJECTS)
    assert "copy.jpg (the same image as study s2)" in reject["item"]


def test_a_pretraining_film_that_is_a_test_image_is_found_at_another_size(tmp_path):
    chests = [Image.fromarray(make_phantom(n).pixels) for n in range(6)]
    np.save(tmp_path / "site.npy", [one.resize((224, 224)) for one in chests[:3]])
    np.save(tmp_path / "public.npy", [one.resize((96, 96)) for one in chests[::-1]])
    splits = ("train", "validation", "test")
    studies = [{"study_id": f"s{n}", "split": splits[n], "image_rows": [n]} for n in range(3)]
    found = overlap(RowFile(tmp_path / "public.npy"), studies, RowFile(tmp_path / "site.npy"))
    assert found == [(3, "s2", "test"), (4, "s1", "validation")]


def test_phantom_chests_are_told_apart_and_their_copies_are_found():
    chests = [Image.fromarray(make_phantom(n).pixels) for n in range(160)]
    darker = [one.resize((150, 170)).point(lambda v: 255 * (v / 255) ** 1.2) for one in chests[:20]]
    for size in (32, 64, 112):
        images = [np.asarray(one.resize((size, size))) for one in chests + darker]
        found = find_copies(images.__getitem__, range(80, 180), images.__getitem__, range(80))
        assert found == {160 + n: n for n in range(20)}, size
