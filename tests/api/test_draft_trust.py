import json
import warnings
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from PIL import Image

from radscribe import InputError, Labeler
from radscribe.api import clinical
from radscribe.api.images import RAW_DATA, TWO_TONES
from radscribe.core import artifacts
from radscribe.models.drafter import Drafter
from radscribe.models.ensemble.probes import Probes
from radscribe.models.input_check import WARNINGS
from tests.workspaces import fork, run, table

LABELER = Labeler()


def test_wrong_inputs_get_a_draft_and_a_warning(model, films, dicom):
    film = np.asarray(Image.open(films[0]))
    raw = dicom("raw", 0, study=1, PresentationIntentType="FOR PROCESSING")
    drafts = model.draft_batch([film, film[::-1], 255 - film, film * 0, film > 128, raw])
    ordinary, turned, negative, blank, mask, raw = (one.warnings for one in drafts)
    assert (ordinary, blank, raw) == ([], [WARNINGS["blank"]], [RAW_DATA])
    assert (turned, negative) == ([WARNINGS["turned"]], [WARNINGS["negative"]])
    assert TWO_TONES in mask
    assert all(one.report and 0 <= one.confidence <= 1 for one in drafts)
    with pytest.raises(InputError, match="blank"):
        model.score(film * 0, "The lungs are clear.")


def test_a_plain_draft_prints_what_the_json_has(command, model_folder, dicom):
    path = dicom("blank", np.zeros((64, 64), np.uint8), study=1)
    row = json.loads(command("draft", path, "--model", model_folder, "--json")[1])
    status, out, _ = command("draft", path, "--model", model_folder)
    expected = [row[key] for key in ("impression", "study_uid", "accession", "model_id")]
    expected += [f"Warning: {row['warnings'][0]}", f"Confidence: {row['confidence']:.2f}"]
    expected += [f"{name}: {reason}" for name, reason in row["not_assessed"].items()]
    assert (status, [text for text in expected if text not in out]) == (0, [])
    assert row["not_assessed"]


def test_a_folder_that_cannot_tell_gives_nulls_and_refuses_strict(
    model, load, edited_folder, films
):
    def forget(description):
        description["reliability"], description["decoding"]["has_impression"] = {}, False

    older = load(edited_folder(forget, without=["input_check"]))
    drafted = older.draft(films[0])
    assert drafted.report == model.draft(films[0]).report
    assert {drafted.warnings, drafted.confidence, drafted.not_assessed, drafted.impression} == {
        None
    }
    assert older.model_id != model.model_id
    assert older.draft(np.zeros((64, 64))).warnings == [WARNINGS["blank"]]
    with pytest.raises(InputError, match="strict: this model folder does not record"):
        older.draft(films[0], strict=True)


def test_a_strict_draft_describes_the_text_that_is_returned(load, edited_folder, model, films):
    usual = next(one for one in model.draft_batch(films[:16]) if len(one.findings) > 1)
    dropped, *kept = usual.findings

    def unlearn(description):
        for reliability in description["reliability"].values():
            reliability["not_assessed"] = {dropped: "too few training cases (0)"}

    edited = load(edited_folder(unlearn))
    strict = edited.draft(usual.image, strict=True)
    assert edited.draft(usual.image).report == usual.report
    assert list(strict.findings) == kept
    for text in (strict.report, strict.impression):
        assert LABELER.label(text).found == set(kept)
        assert dropped not in LABELER.label(text).diseases
    assert strict.medclip_score == pytest.approx(edited.score(usual.image, strict.report), abs=1e-4)
    # Leaving out a finding raises the confidence exactly when it is less likely than not.
    assert strict.confidence != usual.confidence
    assert (strict.confidence > usual.confidence) == (usual.findings[dropped] < 0.5)


def test_clinical_features_that_a_model_ignores_are_named(load, edited_folder, films):
    def trained_without_ages(description):
        description["provenance"]["clinical_features"] = ["indication", "sex"]

    model = load(edited_folder(trained_without_ages))
    with pytest.warns(UserWarning) as caught:
        drafted = model.draft(films[0], age=60, indication="zzz")
    assert [str(one.message) for one in caught] == [
        "this model ignores the age, which its training studies lacked",
        "this model ignores the indication: it knows none of the words",
    ]
    with warnings.catch_warnings(action="error"):
        assert drafted == model.draft(films[0])


def test_a_model_says_how_far_clinical_features_reach(finished):
    drafter, given = Drafter.load(finished / artifacts.Round(0).model, LABELER), {"age": 60}
    drafter.ensemble = None
    with pytest.warns(UserWarning, match="only the wording can change"):
        assert clinical.usable(given, drafter, clinical.FEATURES) == given
    drafter.config = replace(drafter.config, clinical_width=0)
    with pytest.warns(UserWarning, match="ignores the age and sex: it has no input"):
        assert clinical.usable(given | {"sex": "F"}, drafter, clinical.FEATURES) == {}


def test_an_ensemble_drafts_as_in_the_pipeline_and_its_probes_get_the_extras(
    finished, load, films, dicom, tmp_path
):
    changes = {"@features.cut": None, "@features.probes.tiny.lateral": True}
    folder = fork(finished, tmp_path / "w", changes)
    provenance = json.loads((folder / artifacts.PROVENANCE).read_bytes())
    provenance |= {"round": 0, "ensemble": True, "models": {"best": [0, "ensemble"]}}
    original = (folder / artifacts.PROVENANCE).read_text()
    (folder / artifacts.PROVENANCE).write_text(json.dumps(provenance))
    run(folder, ["features", "probes", "predict"])
    provenance["models"] = json.loads(original)["models"] | provenance["models"]
    (folder / artifacts.PROVENANCE).write_text(json.dumps(provenance))
    model = load(run(folder, ["deliver"]) / artifacts.BEST)

    rows = table(folder, artifacts.TEST_PREDICTIONS)
    drafts = model.draft_batch(films[0].with_stem(row["study_id"]) for row in rows)
    for row, drafted in zip(rows, drafts, strict=True):
        assert drafted.report == row["report"]
        assert drafted.confidence == pytest.approx(row["confidence"], abs=1e-3)
        assert drafted.medclip_score == pytest.approx(row["medclip_score"], abs=1e-3)

    frontal = dicom("a", 0, study=1, PatientAge="070Y")
    with (
        mock.patch.object(Probes, "forward", autospec=True, side_effect=Probes.forward) as probes,
        warnings.catch_warnings(action="error"),
    ):
        alone = model.draft(frontal)
        both = model.draft([dicom("b", 1, study=1, view="LL"), frontal])
        with_sex = model.draft(frontal, sex="F")
    given = [(len(call.args[1]), int(call.args[2].sum())) for call in probes.call_args_list]
    assert given == [(1, 0), (2, 1), (1, 2)]
    assert both.image == alone.image
    assert with_sex.probabilities != alone.probabilities
