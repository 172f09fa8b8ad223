"""Calibration, what a classifier may say of a finding, and the probe."""

from unittest import mock

import numpy as np
import pytest
import torch
from sklearn.linear_model import Ridge

from radscribe.core.arrays import RowFile
from radscribe.core.params.profile import ProbeParams
from radscribe.data.splits.cross_validation import folds
from radscribe.models.backbones.backbone import locate
from radscribe.models.classifier import fitting, ridge
from radscribe.models.classifier.calibration import Calibration
from radscribe.models.classifier.fitting import HeldOut, Sample
from radscribe.models.classifier.frozen import (
    FrozenBackbone,
    prune_feature_cache,
    use_feature_cache,
)
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.network import Encoder, EncoderConfig, Prediction
from radscribe.text.targets.findings import SIDES, UNKNOWN, LabelSet
from radscribe.training.device import Runtime

LABELS = LabelSet(("Edema", "Pneumothorax", "Fracture"), ("No Finding",))
NOT_PUBLIC = torch.zeros(4, dtype=torch.bool)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def labelled(studies, *cases):
    """Labels [studies, 4] with this many cases of each disease, in random studies."""
    ill = torch.stack([torch.randperm(studies) < count for count in cases], 1)
    return torch.cat([ill, ~ill.any(1, keepdim=True)], 1).float()


def sample(labels, signal=3.0, sides=None, details=None):
    """Studies that carry the logits that a network gives them."""
    logits = torch.randn(labels.shape) + torch.as_tensor(signal) * labels.clamp_min(0) - 2
    details = torch.zeros(len(labels), 3, 3, 4) if details is None else details
    attributes = torch.zeros(len(labels), 3, 4, dtype=torch.long)
    attributes[:, 0, 1] = 0 if sides is None else sides
    studies = [
        {"image_rows": [], "views": [], "logits": own, "details": places}
        for own, places in zip(logits, details, strict=True)
    ]
    return Sample(studies, mock.Mock(take=list), labels, attributes)


def carried(studies):
    return Prediction(*(torch.stack([s[key] for s in studies]) for key in ("logits", "details")))


def fitted(validation, train_labels, public=None):
    backbone = locate("test_resnet", False, "backbone")[0]
    network = Encoder(EncoderConfig(backbone, 32, 8, 8, LABELS, False, True, 0, 0))
    is_public = (public.labels == 1).any(0) if public else NOT_PUBLIC
    held_out = HeldOut(validation, public, train_labels, is_public, None, None, Runtime())
    with mock.patch.object(
        fitting, "predict", lambda _, exams, *__: carried([exam.clinical for exam in exams])
    ):
        return held_out.fit(network, [])


def decided(classifier, studies):
    return classifier.decide(classifier.ensemble([carried(studies.studies)]))


def test_findings_that_were_not_learned_are_named_with_the_reason():
    validation = sample(labelled(300, 60, 60, 10), torch.tensor([3, -0.5, 3, 3]))
    classifier = fitted(validation, labelled(300, 60, 60, 2))
    assert list(classifier.not_assessed) == ["Pneumothorax", "Fracture"]
    assert "no better than chance" in classifier.not_assessed["Pneumothorax"]
    assert "too few training cases (2)" in classifier.not_assessed["Fracture"]
    assert not decided(classifier, validation).ruled_out[:, 1:].any()


def test_a_finding_with_no_case_at_the_site_is_assessed_on_public_evidence():
    public = labelled(400, 50, 50, 0)
    public[:, 2] = UNKNOWN
    classifier = fitted(sample(labelled(100, 20, 0, 0)), labelled(100, 20, 0, 0), sample(public))
    assert list(classifier.not_assessed) == ["Fracture"]
    assert classifier.reliability.cases["Pneumothorax"] == {"site_cases": 0, "public_cases": 50}
    new = sample(labelled(1000, 0, 500, 0))
    is_ill, stated = new.labels[:, 1] == 1, decided(classifier, new).margins[:, 1] > 0
    assert stated[is_ill].float().mean() > 0.3
    assert stated[~is_ill].float().mean() < 0.05


def test_validation_can_vouch_for_a_finding_that_only_pretraining_taught():
    validation, train = sample(labelled(100, 20, 20, 0)), labelled(100, 20, 0, 0)
    assert "Pneumothorax" in fitted(validation, train).not_assessed
    few_public_cases = sample(labelled(400, 50, 4, 0))
    assert "Pneumothorax" not in fitted(validation, train, few_public_cases).not_assessed


def test_ruling_out_needs_enough_cases_and_then_misses_few():
    classifier = fitted(sample(labelled(600, 200, 18, 0)), labelled(600, 200, 18, 0))
    new = sample(labelled(2000, 1000, 100, 0))
    is_ill, ruled_out = new.labels[:, 0] == 1, decided(classifier, new).ruled_out
    assert ruled_out[is_ill, 0].float().mean() < 0.09
    assert ruled_out[~is_ill, 0].float().mean() > 0.7
    assert "Pneumothorax" not in classifier.not_assessed
    assert not ruled_out[:, 1].any()


def test_eight_normal_validation_studies_collapse_neither_probabilities_nor_confidence():
    train = torch.zeros(98, 4)
    train[:30, 0], train[25:46, 1], train[46:, 3] = 1, 1, 1
    classifier = fitted(sample(labelled(8, 0, 0, 0)), train)
    probabilities = decided(classifier, sample(train)).probabilities
    assert (probabilities.mean(0)[:2] > train.mean(0)[:2] / 2).all()
    assert classifier.confidence(probabilities[0], []) is None


def test_confidence_is_the_share_of_drafts_whose_findings_are_all_right():
    validation, new = (sample(labelled(2000, 500, 300, 200), 2.0) for _ in range(2))
    classifier = fitted(validation, validation.labels)
    decisions = decided(classifier, new)
    stated = decisions.margins[:, :3] > 0
    names = (np.array(LABELS.diseases)[row] for row in stated.numpy())
    confidence = torch.tensor([*map(classifier.confidence, decisions.probabilities, names)])
    right = (stated == new.labels[:, :3]).all(1).float()
    for part in confidence.argsort().chunk(4):
        assert abs(confidence[part].mean() - right[part].mean()) < 0.07


@pytest.mark.parametrize("knows_sides", [True, False])
def test_a_side_is_named_case_by_case_and_only_by_a_model_that_gets_it_right(knows_sides):
    left, right = SIDES.index("left"), SIDES.index("right")
    sides, is_clear = torch.tensor([left, right] * 50), torch.arange(100) < 40
    guessed = torch.where(is_clear & knows_sides, sides, left)
    details = torch.zeros(100, 3, 3, 4)
    details[range(100), 0, 0, guessed] = torch.where(is_clear, 4, 0.5) + torch.rand(100)
    validation = sample(labelled(100, 50, 0, 0), sides=sides, details=details)
    named = decided(fitted(validation, validation.labels), validation).attributes[:, 0, 1]
    assert named[is_clear].equal(sides[is_clear] * knows_sides)
    assert (named[~is_clear] == 0).float().mean() > 0.5


def calibrated(logits, validation, train):
    calibration = Calibration(4, 3)
    calibration.fit(logits, validation, train, NOT_PUBLIC)
    return calibration


def test_a_finding_with_no_validation_case_is_calibrated_by_its_prevalence():
    truth = labelled(100, 30, 0, 0)
    logits = torch.randn(100, 4) + 2 * truth + 5
    means = calibrated(logits, truth, labelled(300, 90, 8, 0))(logits).mean(0)
    assert means[:2].tolist() == pytest.approx([0.3, 0.02], abs=0.005)


def test_a_weak_classifier_does_not_give_most_studies_the_commonest_disease():
    truth = labelled(1000, 200, 20, 0)
    logits = torch.randn(1000, 4) + truth * torch.tensor([0.3, 2.0, 0, 0])
    calls = (calibrated(logits, truth, truth).margins(logits) > 0).sum(0)
    common, rare, *_ = calls / truth.sum(0)
    assert 0.5 < common <= 2.05
    assert 0.2 < rare <= 2.1


def test_training_reports_that_were_chosen_for_disease_move_no_probability():
    validation, others = labelled(400, 60, 40, 20), labelled(1600, 240, 160, 80)
    logits = torch.randn(400, 4) + 2 * validation
    usual, enriched = (
        calibrated(logits, validation, train)(logits).mean(0)[:3]
        for train in (others[:400], others[others[:, 3] == 0][:400])
    )
    torch.testing.assert_close(enriched, usual, atol=0.03, rtol=0)


@pytest.fixture
def probe(tiny_weights):
    params = ProbeParams(backbone=str(tiny_weights / "resnet"), image_size=32, stride=4)
    return Probes([FrozenBackbone.pretrained(params, "probe")], 4)


def stored(folder, count):
    pixels = torch.randint(256, (count, 32, 32), dtype=torch.uint8)
    np.save(folder / "images.npy", pixels.numpy())
    studies = [
        {"study_id": str(row), "patient_id": str(row // 2), "image_rows": [row]}
        for row in range(count)
    ]
    inputs = {"images": pixels, "present": torch.ones(count, 1, dtype=torch.bool)}
    return studies, RowFile(folder / "images.npy"), inputs


def test_the_ridge_solver_equals_scikit_learns():
    features, targets = torch.randn(50, 8) * torch.arange(1, 9), torch.randn(50, 3)
    features -= features.mean(0)
    sums = ridge.Sums.of(zip(features.split(16), targets.split(16), strict=True), 8, 3)
    scaled = (features / features.std(0, correction=0) / 8**0.5).numpy()
    expected = Ridge(ridge._PENALTY, fit_intercept=False).fit(scaled, targets).predict(scaled)
    np.testing.assert_allclose(features @ sums.solve([8], 50), expected, atol=1e-4)


def test_a_probe_learns_from_every_study_and_scores_each_without_its_patient(probe, tmp_path):
    studies, store, inputs = stored(tmp_path, 600)
    labels = labelled(600, 300, 0, 0)
    held_out = probe.fit(studies, labels, 3, store, Runtime(), out_of_fold=True)
    features, targets = probe.backbones[0](inputs), ridge.shared_targets(labels, 3)
    features = features - features.mean(0)

    def scores(rows):
        sums = ridge.Sums.of([(features[rows], targets[rows])], *probe.weight.shape)
        return features @ sums.solve([len(probe.weight)], int(rows.sum()))

    everything = torch.ones(600, dtype=torch.bool)
    torch.testing.assert_close(probe.infer(inputs).logits, scores(everything), atol=0.01, rtol=0)
    patients = folds(studies)[0]
    fold = torch.tensor([study["patient_id"] in patients for study in studies])
    found = torch.stack([held_out[study["study_id"]] for study in studies])
    torch.testing.assert_close(found[fold], scores(~fold)[fold], atol=0.01, rtol=0)


def test_features_are_computed_once_and_leave_the_cache_with_their_image(probe, tmp_path):
    studies, store, _ = stored(tmp_path, 6)
    use_feature_cache(probe, tmp_path / "cache")
    probe.cache_features(studies, store, Runtime())
    prune_feature_cache(tmp_path / "cache", store.take(range(4)))
    assert len([*(tmp_path / "cache").rglob("*.npy")]) == 4
    backbone = probe.backbones[0]
    with mock.patch.object(backbone, "_compute", wraps=backbone._compute) as compute:
        probe.cache_features(studies, store, Runtime())
    assert [len(call.args[0]) for call in compute.call_args_list] == [2]
