"""What generators are taught, and what the guided one is held to."""

import numpy as np
import pytest
import torch

from radscribe.data.phantom.dataset import make
from radscribe.models.generators.consensus import ConsensusRewriter, NgramCounts
from radscribe.models.generators.transformer import tokens_of
from radscribe.models.inputs.clinical import ClinicalFeatures
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.noise import augment, draw_input_noise

LABELER = Labeler()
READER = SentenceReader(LABELER, drop_history=True)


def written(sentences):
    return tokenization.readable(tokens_of(sentences))


@pytest.mark.parametrize(
    ("report", "target"),
    [
        ("Stable cardiomegaly. No effusion.", "Cardiomegaly. No effusion."),
        ("No effusion. The heart is unchanged from prior.", "No effusion."),
        ("No effusion. The XXXX are intact.", "No effusion."),
    ],
)
def test_history_and_gaps_are_taken_out_of_targets(report, target):
    assert written(READER.target(report)) == target
    assert written(SentenceReader(LABELER).target(report)).lower() == report.lower()


@pytest.mark.parametrize("note", ["- Unchanged from prior.", "(Stable since the last study.)"])
def test_a_comparison_after_a_bullet_or_in_brackets_is_dropped(note):
    assert written(READER.target(f"No effusion. {note}")) == "No effusion."


def test_rewording_adds_only_sentences_that_agree_and_keeps_the_findings():
    usual = "Mild cardiomegaly. The lungs are clear. No pleural effusion. The heart is normal."
    usage = NgramCounts.of([usual, usual], tokenization.metric_tokens(usual))
    options = READER.target(f"{usual} Big right effusion.")
    draft = READER.target("Big left effusion. Clear lungs.")
    reworded = written(ConsensusRewriter(usage, options)(draft, {"Pleural Effusion"}))
    assert reworded == "Big left effusion. The lungs are clear. The heart is normal."


def test_recombined_reports_are_new_and_never_deny_what_they_assert():
    reports = [make(number).report.split("FINDINGS: ")[1].split("\n")[0] for number in range(40)]
    recombiner, rng = Recombiner(map(READER.target, reports), READER), np.random.default_rng(0)
    drawn = [recombiner.draw(rng) for _ in range(200)]
    assert len(set(map(written, drawn)) - set(reports)) > 150
    for report in drawn:
        asserted = {disease for sentence in report for disease in sentence.asserts}
        assert asserted
        assert all(asserted.isdisjoint(sentence.denies) for sentence in report)


def test_the_labeler_reads_from_a_phantoms_report_what_was_drawn():
    for phantom in map(make, range(150)):
        read = LABELER.label(phantom.report)
        sides = {(m.label, m.side) for m in read.mentions if m.status != "negative"}
        assert read.found - {"Airspace Opacity"} == {one.label for one in phantom.findings}
        assert all((one.label, one.side) in sides for one in phantom.findings if one.side)


def test_input_noise_changes_an_image_but_never_its_sides():
    image = torch.zeros(50, 32, 32, dtype=torch.uint8)
    image[..., 16:] = 200
    noised = augment(image, draw_input_noise([np.random.default_rng(n) for n in range(50)])).float()
    assert len(noised.unique(dim=0)) == 50
    assert (noised[..., 20:].mean((1, 2)) > noised[..., :12].mean((1, 2)) + 50).all()


def test_clinical_features_are_a_word_mean_an_age_bin_and_a_sex():
    clinical = ClinicalFeatures(["cough", "fever"], np.array([[2], [4]], np.float32))
    vector = clinical.of({"indication": "Cough, FEVER, other", "age": 43, "sex": "M"})
    assert {i: value for i, value in enumerate(vector) if value} == {0: 3, 1 + 8: 1, 22: 1}
    assert not clinical.of({}).any()


def test_an_accent_typed_as_two_characters_gives_the_same_tokens():
    expected = ["caf\u00e9", "spots", "."]
    assert tokenization.metric_tokens("Cafe\u0301 spots") == expected
    assert tokenization.sentence_tokens("Cafe\u0301 spots") == [expected]


def test_an_images_noise_does_not_depend_on_its_batch():
    images = torch.from_numpy(np.stack([make(number).pixels[::8, ::8] for number in range(6)]))
    noise = draw_input_noise([np.random.default_rng(seed) for seed in range(6)])
    alone = torch.cat([augment(images[n : n + 1], noise[n : n + 1]) for n in range(6)])
    assert (augment(images, noise).int() - alone).abs().max() <= 1
