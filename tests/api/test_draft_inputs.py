import json
from unittest import mock

import numpy as np
import pydicom
import pytest
from PIL import Image

from radscribe import InputError
from radscribe.models.drafter import Drafter


def rows_of(out):
    return [json.loads(line) for line in out.splitlines()]


def test_every_kind_of_input_gives_the_files_draft(model, films, dicom, tmp_path):
    expected, path = model.draft(films[0]), dicom("a", 0, study=1)
    picture, dataset = Image.open(films[0]), pydicom.dcmread(path)
    array, bare = np.asarray(picture), pydicom.dcmread(path)
    del bare.file_meta
    Image.fromarray(array.astype(np.uint16) * 16).save(deep := tmp_path / "deep.tif")
    inputs = [films[0].read_bytes(), deep, picture, array, array / 255, np.dstack([array] * 3)]
    for image in (*inputs, array[..., None], path.read_bytes(), bare, dataset):
        drafted = model.draft(image)
        assert (drafted.report, drafted.probabilities) == (expected.report, expected.probabilities)
    assert (drafted.image, drafted.accession) == ("<DICOM data set>", "ACC1")
    assert not hasattr(bare, "file_meta")
    drafted.save_attention(tmp_path / "map.png")
    assert Image.open(tmp_path / "map.png").size == (384, 384)


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (b"text", "<bytes>: corrupt"),
        (np.zeros((2, 64, 64)), r"shape \(2, 64, 64\)"),
        (np.full((64, 64), np.nan), "not numbers"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "too large"),
        (Image.new("L", (8, 8)), "too small"),
        (pydicom.Dataset(), "<DICOM data set>: corrupt"),
        (7, "not int"),
        ([], "no image"),
    ],
)
def test_a_bad_input_is_named(model, image, message):
    with pytest.raises(InputError, match=message):
        model.draft(image)


@pytest.mark.filterwarnings("ignore:this model ignores")
def test_a_batch_is_one_pass_and_equals_single_drafts(model, films):
    ages = [30, None, 80, 55]
    with mock.patch.object(Drafter, "write", autospec=True, side_effect=Drafter.write) as passes:
        together = model.draft_batch(films[:4], age=ages)
    assert passes.call_count == 1
    for drafted, film, age in zip(together, films, ages, strict=False):
        alone = model.draft(film, age=age)
        assert (drafted.image, drafted.report) == (alone.image, alone.report)
        assert drafted.probabilities == pytest.approx(alone.probabilities, abs=1e-5)
        assert drafted.medclip_score == pytest.approx(alone.medclip_score, abs=1e-4)
    with pytest.raises(InputError, match="age: 4 values were given for 2 studies"):
        model.draft_batch(films[:2], age=ages)


@pytest.mark.parametrize("flags", [[], ["--study"]])
def test_dicom_files_are_grouped_by_study_whatever_their_folders(
    command, model_folder, dicom, flags
):
    dicom("x/1", 3, study=1, view="LL")
    dicom("x/2", 4, study=2, PresentationIntentType="FOR PROCESSING")
    dicom("x/3", 5, study=2, Modality="PR")
    frontals = [dicom("y/4", 0, study=1), dicom("y/5", 1, study=2)]
    incoming = frontals[0].parents[1]
    status, out, err = command("draft", incoming, "--model", model_folder, "--json", *flags)
    assert (status, err.count("left out")) == (0, 1)
    assert [(row["image"], row["study_uid"][-2:], row["accession"]) for row in rows_of(out)] == [
        (str(frontals[0]), ".1", "ACC1"),
        (str(frontals[1]), ".2", "ACC2"),
    ]
    assert "MRN" not in out + err
    assert "nitz" not in out + err


def test_a_study_without_a_radiograph_is_named_and_the_rest_drafted(command, model_folder, dicom):
    dicom("scan", 1, study=2, Modality="CT")
    incoming = dicom("front", 2, study=3).parent
    status, out, err = command("draft", incoming, "--model", model_folder, "--json")
    assert (status, [row["accession"] for row in rows_of(out)]) == (1, ["ACC3"])
    assert "scan: not a radiograph" in err


def test_a_sound_frontal_is_drafted_beside_a_damaged_image_and_says_so(
    command, model_folder, films, dicom, tmp_path
):
    frontal, lateral = dicom("a", 0, study=1), dicom("b", 1, study=1, view="LL")
    whole = lateral.read_bytes()
    lateral.write_bytes(whole[:-2000])
    (no_header := tmp_path / "c.dcm").write_bytes(whole[:150])
    (picture := tmp_path / "broken.png").write_bytes(b"text")
    for sound, damaged, unread in [
        (frontal, lateral, "lateral"),
        (frontal, no_header, "other images"),
        (films[0], picture, "other images"),
    ]:
        status, out, _ = command(
            "draft", "--study", damaged, sound, "--model", model_folder, "--json"
        )
        (row,) = rows_of(out)
        assert (status, row["image"], bool(row["report"])) == (0, str(sound), True)
        assert row["read"] == {"frontal": True, unread: False}
        assert str(damaged) in row["warnings"][0]


def test_a_study_is_an_error_if_its_frontal_is_damaged_or_a_file_is_missing(model, films, tmp_path):
    turned = np.rot90(np.asarray(Image.open(films[0])))
    with pytest.raises(InputError, match="<bytes>: corrupt"):
        model.draft([b"text", turned])
    with pytest.raises(InputError, match="gone"):
        model.draft([films[0], tmp_path / "gone.png"])
