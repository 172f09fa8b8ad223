import warnings

import numpy as np
import pytest
from PIL import Image

from radscribe import InputError
from radscribe.api.images import RAW_DATA
from radscribe.models.thresholds import Thresholds


def test_wrong_inputs_get_a_reason_and_no_report(model, films, dicom):
    film = np.asarray(Image.open(films[0]))
    child = dicom("child", 0, study=1, PatientAge="003M")
    raw = dicom("raw", 0, study=2, PresentationIntentType="FOR PROCESSING")
    wrong = [film[::-1], 255 - film, film * 0, film > 128, child]
    ordinary, *refused, raw = model.draft_batch([film, *wrong, raw])
    assert (ordinary.reason, ordinary.warnings, raw.warnings) == (None, [], [RAW_DATA])
    assert raw.report == ordinary.report
    for one in refused:
        assert {one.report, one.impression, one.confidence, one.medclip_score} == {None}
        assert not (one.findings or one.probabilities or one.ruled_out)
    assert len({one.reason for one in refused} - {None}) == len(wrong)
    assert (refused[-1].accession, refused[-1].synthetic) == ("ACC1", True)
    with pytest.raises(InputError, match="blank"):
        model.score(film * 0, "The lungs are clear.")


def test_a_folder_without_an_input_check_does_not_claim_one(model, load, edited_folder, films):
    unchecked = load(edited_folder(without=["input_check"]))
    drafted = unchecked.draft(films[0])
    assert (drafted.report, drafted.warnings) == (model.draft(films[0]).report, None)
    assert unchecked.model_id != model.model_id
    assert unchecked.draft(np.zeros((64, 64))).report is None


def test_a_draft_states_rules_out_or_leaves_open_each_finding(model, load, films, tmp_path):
    thresholds = {
        "Cardiomegaly": Thresholds(state=1e-6, rule_out=None),
        "Pleural Effusion": Thresholds(state=1 - 1e-6, rule_out=1 - 1e-5),
    }
    others = dict.fromkeys(model.thresholds, Thresholds(state=None, rule_out=None))
    model.save_calibrated(tmp_path / "m", {}, others | thresholds, "")
    calibrated = load(tmp_path / "m")
    drafted = calibrated.draft(films[0])
    assert (list(drafted.findings), drafted.ruled_out) == (["Cardiomegaly"], ["Pleural Effusion"])
    assert set(drafted.not_ruled_out) == drafted.probabilities.keys() - thresholds.keys()
    labels = model.labeler.label(drafted.report)
    assert labels.found == {"Cardiomegaly"}
    assert labels.diseases.keys() - {"No Finding"} == thresholds.keys()
    assert drafted.report != calibrated.draft(films[0], strict=False).report


def test_clinical_features_that_a_model_ignores_are_named(load, edited_folder, films):
    def trained_without_sexes(description):
        description["provenance"]["clinical_features"] = ["indication", "age"]
        description["decoding"]["use_clinical"] = True

    model = load(edited_folder(trained_without_sexes))
    with pytest.warns(UserWarning) as caught:
        drafted = model.draft(films[0], sex="F", indication="zzz")
    assert [str(one.message) for one in caught] == [
        "this model ignores the sex, which its training studies lacked",
        "this model ignores the indication: it knows none of the words",
    ]
    with warnings.catch_warnings(action="error"):
        assert drafted == model.draft(films[0])
