"""Which of a study's files is read, and when none is."""

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from radscribe.api.images import RAW_DATA, InputImage
from radscribe.api.studies import MISLABELLED, read_study
from radscribe.core.errors import InputError
from radscribe.data.phantom.dataset import make
from radscribe.models.input_check import WARNINGS, fit_input_check

SIZE = 96


def chest(number):
    return np.asarray(Image.fromarray(make(number).pixels).resize((SIZE, SIZE)))


FRONT = chest(0)
SIDE = np.pad(FRONT[:, 6:48].repeat(2, axis=1), ((0, 0), (6, 6)))


def file(name, pixels=FRONT, **tags):
    dataset = pydicom.Dataset()
    dataset.set_pixel_data(pixels, "MONOCHROME2", 8)
    usual = {"Modality": "DX", "StudyInstanceUID": "1.2", "BodyPartExamined": "CHEST"}
    dataset.update(usual | {"ViewPosition": "PA"} | tags)
    return InputImage(name, dataset)


def read(*files, check=None):
    study = read_study(files, SIZE, check)
    return dict(zip((one.name for one in study.images), study.views, strict=False))


@pytest.fixture(scope="module")
def check():
    films = np.stack([chest(number) for number in range(30)])
    return fit_input_check(films, films[:0], seed=0)


@pytest.mark.parametrize(
    "tags",
    [
        {"BodyPartExamined": "ABDOMEN", "ViewPosition": "AP"},
        {"SeriesDescription": "Abdomen AP"},
        {"ViewPosition": "RLD"},
        {"SeriesDescription": "Chest oblique"},
        {"ImageType": ["DERIVED", "PRIMARY"]},
        {"ImageType": ["ORIGINAL", "PRIMARY", "", "BONE"]},
        {"SeriesDescription": "PA soft tissue"},
        {"SOPClassUID": uid.SecondaryCaptureImageStorage},
        {"SOPClassUID": uid.EncapsulatedPDFStorage},
        {"PresentationIntentType": "FOR PROCESSING"},
        {"ImageComments": "Rejected: motion"},
        {"QualityControlImage": "YES"},
        {"AcquisitionTime": "0900"},
    ],
)
def test_the_original_chest_film_is_read_whatever_the_order(tags):
    files = file("other", **{"AcquisitionTime": "1100"} | tags), file("a", AcquisitionTime="1000")
    assert read(*files) == read(*files[::-1]) == {"a": "frontal"}


def test_a_rejection_note_withdraws_an_image():
    withdrawn, title, cited = file("withdrawn"), pydicom.Dataset(), pydicom.Dataset()
    title.CodeValue, cited.ReferencedSOPInstanceUID = "113001", withdrawn.content.SOPInstanceUID
    note = file("note", Modality="KO", ConceptNameCodeSequence=[title], ContentSequence=[cited])
    assert read(withdrawn, note, file("a")) == {"a": "frontal"}
    with pytest.raises(InputError, match="withdrawn: rejected"):
        read(withdrawn, note)


@pytest.mark.parametrize(
    ("front", "side", "views"),
    [
        ("PA", "LL", ["frontal", "lateral"]),
        ("PA", "PA", ["frontal", "lateral"]),
        ("LL", "PA", ["frontal", "lateral"]),
        ("PA", "", ["frontal", "lateral"]),
        ("", "PA", ["unknown", "lateral"]),
        ("", "", ["unknown", "unknown"]),
    ],
)
def test_the_pixels_decide_between_the_images_of_a_study(front, side, views):
    found = read(file("side", SIDE, ViewPosition=side), file("front", ViewPosition=front))
    assert list(found.items()) == list(zip(["front", "side"], views, strict=True))


@pytest.mark.parametrize("checked", [True, False])
@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"ViewPosition": "LL"}, "lateral view only"),
        ({"BodyPartExamined": "SHOULDER"}, "body part SHOULDER"),
        ({"BodyPartExamined": "TSPINE"}, "body part TSPINE"),
        ({"ViewPosition": "LAO"}, "oblique"),
        ({"SeriesDescription": "AP_decubitus"}, "decubitus"),
    ],
)
def test_another_part_or_view_is_refused_unless_it_shows_a_chest(check, checked, tags, reason):
    check = check if checked else None
    assert reason in read_study(file("a", SIDE, **tags), SIZE, check).refusal
    mislabelled = read_study(file("a", **tags), SIZE, check)
    assert (mislabelled.refusal, mislabelled.warnings) == (None, [MISLABELLED])


def test_a_study_says_whether_it_was_checked_and_what_was_found(check):
    def outcome(image, check):
        study = read_study(image, SIZE, check)
        return study.refusal, study.warnings

    assert (outcome(FRONT, None), outcome(FRONT, check)) == ((None, None), (None, []))
    assert outcome(file("a", PresentationIntentType="FOR PROCESSING"), None) == (None, [RAW_DATA])
    assert outcome(FRONT * 0, None)[0] == WARNINGS["blank"]
    assert outcome(255 - FRONT, check)[0] == WARNINGS["negative"]
    assert outcome([FRONT * 0, FRONT], check) == (None, [])


@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        ({}, {"StudyInstanceUID": "1.3"}, "studies"),
        ({"PatientID": "1"}, {"PatientID": "2"}, "patients"),
        ({"PatientName": "Ash^Al"}, {"PatientName": "Birch^Bo"}, "patient names"),
        ({"AccessionNumber": "1", "PatientID": "1"}, {"AccessionNumber": "2"}, "accession numbers"),
    ],
)
def test_files_that_may_be_two_peoples_are_never_merged(first, second, kind):
    with pytest.raises(InputError, match=f"a and b are of different {kind}"):
        read(file("a", **first), file("b", **second))


def test_one_name_may_be_spelled_in_two_ways():
    files = file("a", PatientName="Ash^Al^^"), file("b", SIDE, PatientName="ASH AL")
    assert list(read(*files)) == ["a", "b"]
