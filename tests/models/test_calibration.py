"""Probabilities, and what a draft may claim of a finding, after training and at a site."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from radscribe.models.calibration.auc import auc
from radscribe.models.calibration.calibration import (
    CERTAIN,
    CHECK,
    HEDGED,
    NEVER,
    OPEN,
    RULED_OUT,
    Calibration,
)
from radscribe.models.calibration.evidence import CRITICAL_CASES, side_thresholds, text_thresholds
from radscribe.models.calibration.fitting import Outcomes, calibrate, recalibrated
from radscribe.models.encoder.network import Prediction
from radscribe.text.targets.findings import SIDES, UNKNOWN, LabelSet

LABELS = LabelSet(("Edema", "Hernia", "Fracture"), ("No Finding",))
NOT_PUBLIC = torch.zeros(4, dtype=torch.bool)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def labelled(studies, *cases):
    """Labels [studies, 4] with this many cases of each disease, in random studies."""
    ill = torch.stack([torch.randperm(studies) < count for count in cases], 1)
    return torch.cat([ill, ~ill.any(1, keepdim=True)], 1).float()


def sample(labels, signal=3.0, sides=None, details=None):
    logits = torch.randn(labels.shape) + torch.as_tensor(signal) * labels.clamp_min(0) - 2
    details = torch.zeros(len(labels), 3, 3, 4) if details is None else details
    attributes = torch.zeros(len(labels), 3, 4, dtype=torch.long)
    attributes[:, 0, 1] = 0 if sides is None else sides
    return Outcomes(Prediction(logits, details), labels, attributes)


def fitted(validation, train_labels, public=None, labels=LABELS):
    calibration = Calibration(labels)
    is_public = (public.labels == 1).any(0) if public else NOT_PUBLIC
    calibrate(calibration, validation, public, train_labels, is_public, False)
    return calibration


def decided(calibration, studies):
    return calibration.decide(studies.prediction)


def test_auc_skips_unknown_labels_and_needs_both_kinds():
    scores = torch.tensor([0.1, 0.4, 0.4, 0.9, 0.0])
    assert auc(scores, torch.tensor([0, 0, 1, 1, UNKNOWN])) == 0.875
    assert auc(scores, torch.tensor([1, 1, 1, 1, UNKNOWN])) is None


def test_wording_follows_precision_on_new_studies():
    validation, new = (
        sample(labelled(3000, 600, 300, 150), torch.tensor([3, 1.5, 0.4, 0])) for _ in range(2)
    )
    grades = decided(fitted(validation, validation.labels), new).grades
    precision = {
        grade: new.labels[:, :3][grades == grade].mean() for grade in grades.unique().tolist()
    }
    assert precision[CERTAIN] > 0.88 > precision[HEDGED] > 0.5 > precision[CHECK] > precision[OPEN]
    assert (grades[:, 1] == HEDGED).any()
    assert grades[:, 2].max() == CHECK


def test_a_finding_whose_own_calls_were_mostly_wrong_is_not_carried_by_the_others():
    probabilities = torch.linspace(0.5, 1, 40)[:, None].expand(40, 3).clone()
    probabilities[5:, 2] = 0
    labels = torch.stack([torch.ones(40), torch.arange(40) % 4 == 0, torch.zeros(40)], 1)
    assert text_thresholds(probabilities, labels)[:, 0].tolist() == [0.5, NEVER, 0.5]


def test_public_cases_alone_put_a_finding_only_beside_the_text():
    validation, public = (
        sample(labelled(300, 60, 2, 0), 5.0),
        sample(labelled(900, 90, 300, 0), 5.0),
    )
    grades = decided(fitted(validation, validation.labels, public), public).grades
    assert grades[:, 0].max() == CERTAIN
    assert (grades[:, 1].min(), grades[:, 1].max()) == (RULED_OUT, CHECK)


@pytest.mark.parametrize("cases", [CRITICAL_CASES - 1, CRITICAL_CASES])
def test_a_pneumothorax_is_neither_stated_nor_ruled_out_without_the_sites_own_cases(cases):
    labels = LabelSet(("Edema", "Pneumothorax", "Fracture"), ("No Finding",))
    site, public = sample(labelled(300, cases, cases, 0), 5.0), sample(labelled(900, 90, 300, 0))
    trained = fitted(site, site.labels, public, labels)
    repeated = replace(sample(labelled(300, 90, 90, 0), 5.0), patients=[cases, cases, 0])
    for calibration in (trained, recalibrated(trained, repeated, 0.8)):
        edema, pneumothorax, _ = calibration.by_finding.values()
        assert all([edema.state, edema.rule_out, pneumothorax.check])
        assert bool(pneumothorax.state) == bool(pneumothorax.rule_out) == (cases == CRITICAL_CASES)


def test_priority_is_the_share_of_studies_with_an_acute_finding():
    validation, new = (sample(labelled(2000, 400, 900, 0), 2.0) for _ in range(2))
    calibration = fitted(validation, validation.labels)
    priority = torch.tensor([*map(calibration.priority, decided(calibration, new).probabilities)])
    for part in priority.argsort().chunk(4):
        assert abs(priority[part].mean() - new.labels[part, 0].mean()) < 0.05


def test_to_name_one_side_of_a_bilateral_finding_counts_as_wrong():
    left, both = SIDES.index("left"), SIDES.index("bilateral")
    sides, details = torch.tensor([left, left, both] * 40), torch.zeros(120, 3, 3, 4)

    def named(predicted):
        details[:, 0, 0] = 4 * torch.nn.functional.one_hot(predicted, 4)
        validation = sample(labelled(120, 60, 0, 0), sides=sides, details=details)
        return decided(fitted(validation, validation.labels), validation).sides[:, 0]

    assert named(sides).equal(sides)
    assert not named(torch.full_like(sides, left)).any()


@pytest.mark.parametrize(("cases", "expected"), [(4, NEVER), (5, 0.98), (20, 0.948)])
def test_a_side_that_few_cases_bear_out_must_be_very_likely(cases, expected):
    details, attributes = torch.zeros(cases, 2, 3, 4), torch.zeros(cases, 2, 4)
    details[:, :, 0, 1], attributes[:, 0, 1] = 4, 1
    assert side_thresholds(details, attributes) == pytest.approx([expected, NEVER], abs=1e-3)


@pytest.mark.parametrize("sensitivity", [0.8, 0.95])
def test_a_sites_calibration_holds_on_its_new_patients(sensitivity):
    home = sample(labelled(600, 30, 60, 60), 2.0)
    before = fitted(home, home.labels)
    site, new = (sample(labelled(3000, 1200, 0, 0), 1.0) for _ in range(2))
    site.labels[:, 1:] = UNKNOWN
    after = recalibrated(before, site, sensitivity)
    decisions, is_ill = decided(after, new), new.labels[:, 0] == 1
    assert (decisions.grades[is_ill, 0] != RULED_OUT).float().mean() == pytest.approx(
        sensitivity, abs=0.03
    )
    for part in decisions.probabilities[:, 0].argsort().chunk(4):
        assert abs(decisions.probabilities[part, 0].mean() - new.labels[part, 0].mean()) < 0.06
    assert is_ill[decisions.grades[:, 0] >= HEDGED].float().mean() > 0.5
    # What the site has no labels for keeps its probabilities, and is claimed no more.
    assert decisions.probabilities[:, 1:].equal(decided(before, new).probabilities[:, 1:])
    assert before.by_finding["Hernia"].state
    assert set(decisions.grades[:, 1].tolist()) == {OPEN, CHECK}


def test_a_sites_few_cases_collapse_nothing_and_its_many_can_refute_a_finding():
    home = sample(labelled(600, 120, 120, 0))
    before, site = fitted(home, home.labels), sample(labelled(40, 0, 20, 0), -1.0)
    after = recalibrated(before, site, 0.95)
    old, new = (decided(one, site).probabilities[:, 0].mean() for one in (before, after))
    assert old / 10 < new < old
    assert (after.by_finding["Edema"].state, after.by_finding["Edema"].rule_out) == (None, None)
    assert set(after.not_assessed) == {"Hernia", "Fracture"}


def test_findings_that_were_not_learned_are_named_with_the_reason():
    validation = sample(labelled(300, 60, 60, 10), torch.tensor([3, -0.5, 3, 3]))
    calibration = fitted(validation, labelled(300, 60, 60, 2))
    assert list(calibration.not_assessed) == ["Hernia", "Fracture"]
    assert "no better than chance" in calibration.not_assessed["Hernia"]
    assert "too few training cases (2)" in calibration.not_assessed["Fracture"]
    assert not (decided(calibration, validation).grades[:, 1:] != OPEN).any()


def test_a_finding_with_no_case_at_the_site_is_assessed_on_public_evidence():
    public = labelled(400, 50, 50, 0)
    public[:, 2] = UNKNOWN
    calibration = fitted(sample(labelled(100, 20, 0, 0)), labelled(100, 20, 0, 0), sample(public))
    assert list(calibration.not_assessed) == ["Fracture"]
    assert calibration.reliability.cases["Hernia"] == {"site_cases": 0, "public_cases": 50}
    new = sample(labelled(1000, 0, 500, 0))
    is_ill, stated = new.labels[:, 1] == 1, decided(calibration, new).margins[:, 1] > 0
    assert stated[is_ill].float().mean() > 0.3
    assert stated[~is_ill].float().mean() < 0.05


def test_validation_can_vouch_for_a_finding_that_only_pretraining_taught():
    validation, train = sample(labelled(100, 20, 20, 0)), labelled(100, 20, 0, 0)
    assert "Hernia" in fitted(validation, train).not_assessed
    few_public_cases = sample(labelled(400, 50, 4, 0))
    assert "Hernia" not in fitted(validation, train, few_public_cases).not_assessed


def test_ruling_out_needs_enough_cases_and_then_misses_few():
    calibration = fitted(sample(labelled(600, 200, 18, 0)), labelled(600, 200, 18, 0))
    new = sample(labelled(2000, 1000, 100, 0))
    is_ill, ruled_out = new.labels[:, 0] == 1, decided(calibration, new).grades == RULED_OUT
    assert ruled_out[is_ill, 0].float().mean() < 0.09
    assert ruled_out[~is_ill, 0].float().mean() > 0.7
    assert "Hernia" not in calibration.not_assessed
    assert not ruled_out[:, 1].any()


def test_eight_normal_validation_studies_collapse_neither_probabilities_nor_confidence():
    train = torch.zeros(98, 4)
    train[:30, 0], train[25:46, 1], train[46:, 3] = 1, 1, 1
    calibration = fitted(sample(labelled(8, 0, 0, 0)), train)
    probabilities = decided(calibration, sample(train)).probabilities
    assert (probabilities.mean(0)[:2] > train.mean(0)[:2] / 2).all()
    assert calibration.confidence(probabilities[0], []) is None


def test_confidence_is_the_share_of_drafts_whose_findings_are_all_right():
    validation, new = (sample(labelled(2000, 500, 300, 200), 2.0) for _ in range(2))
    calibration = fitted(validation, validation.labels)
    decisions = decided(calibration, new)
    stated = decisions.grades >= HEDGED
    names = (np.array(LABELS.diseases)[row] for row in stated.numpy())
    confidence = torch.tensor([*map(calibration.confidence, decisions.probabilities, names)])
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
    return fitted(Outcomes(Prediction(logits, None), validation, torch.empty(0)), train)


def test_a_finding_with_no_validation_case_is_calibrated_by_its_prevalence():
    truth = labelled(100, 30, 0, 0)
    logits = torch.randn(100, 4) + 2 * truth + 5
    means = calibrated(logits, truth, labelled(300, 90, 8, 0))(logits).mean(0)
    assert means[:2].tolist() == pytest.approx([0.3, 0.02], abs=0.005)


def test_a_weak_classifier_does_not_give_most_studies_the_commonest_disease():
    truth = labelled(1000, 200, 20, 0)
    logits = torch.randn(1000, 4) + truth * torch.tensor([0.3, 2.0, 0, 0])
    calls = (calibrated(logits, truth, truth).decide(Prediction(logits, None)).margins > 0).sum(0)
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
