import warnings
from copy import deepcopy

import numpy as np
import pytest
import torch
from PIL import Image

from radscribe import InputError
from radscribe.api.images import RAW_DATA
from radscribe.site.calibration import save_copy
from radscribe.text.wording import claims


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


def test_a_draft_claims_of_each_finding_what_its_thresholds_allow(model, load, films, tmp_path):
    calibration, place = deepcopy(model.calibration), model.calibration.labels.diseases.index
    calibration.wording.fill_(2)
    calibration.rule_out.zero_()[place("Pleural Effusion")] = 1
    for grades, name in enumerate(["Edema", "Hernia", "Cardiomegaly"], 1):
        calibration.wording[place(name), :grades] = torch.tensor(1e-30)
    save_copy(model.folder, tmp_path / "m", calibration, [], "")
    drafted = load(tmp_path / "m").draft(films[0])
    assert (list(drafted.findings), list(drafted.check)) == (["Cardiomegaly", "Hernia"], ["Edema"])
    assert drafted.ruled_out == ["Pleural Effusion"]
    assert model.labeler.label(claims(drafted.report)).diseases == {
        "Cardiomegaly": "positive",
        "Hernia": "uncertain",
        "Pleural Effusion": "negative",
    }
    assert "[" in drafted.report
    assert "[" not in load(tmp_path / "m").draft(films[0], strict=False).report


def test_an_attention_map_is_no_stronger_than_the_likeliest_finding(model, films):
    drafted = model.draft(films[0])
    assert drafted._maps[0][1].max() == pytest.approx(max(drafted.probabilities.values()), 0.01)


def test_clinical_features_that_a_model_ignores_are_named(load, edited_folder, films, monkeypatch):
    def trained_without_sexes(description):
        description["provenance"]["clinical_features"] = ["indication", "age"]
        description["inputs"] = {"clinical": {}}

    monkeypatch.setattr("radscribe.models.generators.guided.GuidedGenerator.reads_clinical", True)
    model = load(edited_folder(trained_without_sexes))
    with pytest.warns(UserWarning) as caught:
        drafted = model.draft(films[0], sex="F", indication="zzz")
    assert [str(one.message) for one in caught] == [
        "this model ignores the sex, which its training studies lacked",
        "this model ignores the indication: it knows none of the words",
    ]
    assert drafted.read == {"frontal": True, "indication": False, "sex": False}
    with warnings.catch_warnings(action="error"):
        assert drafted.probabilities == model.draft(films[0]).probabilities
