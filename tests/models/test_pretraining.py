"""Learning from labelled films and their boxes, and what a site takes from that."""

import zlib
from dataclasses import replace

import numpy as np
import pytest
import torch

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile
from radscribe.models.backbones.backbone import locate
from radscribe.models.classifier.frozen import use_feature_cache
from radscribe.models.classifier.members import load_member
from radscribe.models.classifier.members.heads import PretrainedHeads
from radscribe.models.encoder.initialisation import from_checkpoint
from radscribe.models.encoder.network import Encoder, EncoderConfig, finding_losses
from radscribe.models.pretraining.films import box_attributes, held_out_as, hold_out, label_matrix
from radscribe.models.pretraining.folder import Pretrained, _card
from radscribe.models.pretraining.training import inside_boxes
from radscribe.models.scorer.medclip import MedClip
from radscribe.text.targets.findings import SIDES, ZONES, LabelSet
from radscribe.training.noise import augment, draw_input_noise
from tests.workspaces import contents, fork, run, table

LABELS = LabelSet(("Pleural Effusion", "Cardiomegaly", "Fracture"), ("No Finding",))


def network():
    torch.manual_seed(0)
    backbone = locate("test_resnet", False, "backbone")[0]
    return Encoder(EncoderConfig(backbone, 32, 8, 8, LABELS, True, True, 0, 0)).eval()


def inputs():
    pixels = torch.randint(256, (1, 32, 32), dtype=torch.uint8)
    return {"images": pixels, "present": torch.ones(1, 1, dtype=torch.bool)}


def box(x, y, label="Pleural Effusion"):
    return {"label": label, "x": x, "y": y, "w": 0.2, "h": 0.2}


def test_a_label_that_a_source_lacks_teaches_nothing():
    films = [{"labels": {"Pleural Effusion": True, "Cardiomegaly": False}, "boxes": []}]
    encoder, truth = network(), (label_matrix(films, LABELS), box_attributes(films, LABELS))
    sum(finding_losses(encoder(inputs()), *truth).values()).backward()
    for head in (encoder.classify, encoder.evidence.score):
        assert head.bias.grad.sign().tolist() == [-1, 1, 0, 0]


@pytest.mark.parametrize(
    ("boxes", "side", "zone"),
    [
        ([box(0.1, 0.1)], "right", ZONES[1]),
        ([box(0.7, 0.6)], "left", ZONES[3]),
        ([box(0.1, 0.6), box(0.7, 0.6)], "bilateral", ZONES[3]),
        ([box(0.5, 0.5, "Cardiomegaly")], None, None),
    ],
)
def test_a_box_gives_the_patients_side_and_the_zone(boxes, side, zone):
    attributes = box_attributes([{"boxes": boxes}], LABELS)[0].sum(0)
    assert (SIDES[attributes[1]], ZONES[attributes[2]]) == (side, zone)


def test_a_box_moves_with_the_input_noise():
    images = torch.zeros(20, 64, 64, dtype=torch.uint8)
    images[:, 32:48, 8:24] = 255
    noise = draw_input_noise(np.random.default_rng(0).spawn(20))
    corners = (torch.tensor([8, 32, 24, 48]) / 64).expand(20, 1, 1, 4)
    inside = inside_boxes(corners, noise[:, :6].unflatten(1, (2, 3)), 64)[:, 0]
    bright = augment(images, noise).flatten(1) > 128
    assert ((inside & bright).sum(1) / (inside | bright).sum(1)).min() > 0.8


def test_held_out_films_are_of_other_patients():
    films = [{"patient_id": f"p{n // 3}", "film_id": str(n), "boxes": []} for n in range(300)]
    trained, held_out = hold_out(films, torch.ones(300, 1))
    assert held_out
    assert {row // 3 for row in trained}.isdisjoint(row // 3 for row in held_out)


def test_a_sources_own_validation_part_is_held_out_and_no_patients_are_claimed():
    def source(name, patient, split):
        film = {"source": name, "boxes": []}
        return [
            film | {"film_id": str(n), "patient_id": patient(n), "split": split(n)}
            for n in range(40)
        ]

    mnist = source("mnist", lambda n: None, lambda n: "validation" if n >= 30 else "train")
    nih = source("nih", lambda n: f"nih-{n}", lambda n: None)
    _, held_out = hold_out(mnist + nih, torch.ones(80, 1))
    by_hash = [40 + n for n in range(40) if zlib.crc32(f"nih-{n}".encode()) % 8 == 0]
    assert by_hash and held_out == [*range(30, 40), *by_hash]
    assert held_out_as(mnist) == "its own validation part"
    assert held_out_as(nih) == "an eighth of its patients"
    assert "one person can be on both sides" in held_out_as(mnist[:30])


@pytest.mark.parametrize("boxes", [0, 1200])
def test_the_card_says_when_no_side_or_zone_was_taught(boxes):
    sources = [{"source": "a", "films": 2000, "boxes": n, "held_out": "a part"} for n in (0, boxes)]
    record = {"steps": 5, "cases": {"Edema": 1500, "Hernia": 0}, "sources": sources}
    card = _card(network(), record | {"auc": {"Edema": 0.75, "Hernia": None}}, 3)
    assert ("not taught the side or zone of a finding" in card) == (not boxes)
    assert f"- `a`: 2,000 films, {boxes:,} boxes. Held out: a part.\n" in card
    assert card.endswith("| Edema | 1,500 | 0.750 |\n| Hernia | 0 | - |\n")


def test_heads_are_carried_over_by_the_name_of_their_label():
    theirs, batch = network(), inputs()
    labels = LabelSet(("COVID-19", "Fracture", "Pleural Effusion"), ("No Finding", "streaky"))
    ours = from_checkpoint(replace(theirs.config, labels=labels), theirs).eval()
    torch.testing.assert_close(ours(batch).logits[:, 1:4], theirs(batch).logits[:, [2, 0, 3]])
    torch.testing.assert_close(ours(batch).details[:, 1:], theirs(batch).details[:, [2, 0]])


def test_the_pretrained_heads_answer_in_a_sites_labels_and_run_once_for_an_image(tmp_path):
    theirs, batch = network(), inputs()
    labels = LabelSet(("COVID-19", "Fracture", "Pleural Effusion"), ("No Finding",))
    heads, expected = PretrainedHeads(theirs, "digest", labels), theirs(batch)
    use_feature_cache(heads, tmp_path)
    heads.infer(dict(batch))
    theirs.backbone = None
    found = heads.infer(batch)
    torch.testing.assert_close(found.logits[:, 1:], expected.logits[:, [2, 0, 3]])
    torch.testing.assert_close(found.details[:, 1:], expected.details[:, [2, 0]])
    assert not found.logits[:, 0].any() and not found.details[:, 0].any()


def test_another_seed_and_budget_give_the_same_pretraining(finished, tmp_path):
    folder = run(fork(finished, tmp_path / "w", {"seed": 7, "labeled_fraction": 0.2}), ["pretrain"])
    assert contents(folder / artifacts.PRETRAINED) == contents(finished / artifacts.PRETRAINED)


def test_the_network_and_the_scorer_start_from_it(finished, tmp_path):
    still = {"learning_rate": 1e-12, "backbone_learning_rate": 1e-12, "max_steps": 1}
    folder = fork(finished, tmp_path / "w", {"@encoder.training": still, "@scorer.training": still})
    run(folder, ["encoder", "scorer"])
    start = Pretrained.open(folder / artifacts.PRETRAINED).network().backbone.stages
    encoder, scorer = (
        load_member(folder / artifacts.ENCODER),
        MedClip.load(folder / artifacts.SCORER),
    )
    for tower in (encoder.backbone.stages, scorer.clip.visual.trunk):
        for weight, pretrained in zip(tower.parameters(), start.parameters(), strict=False):
            torch.testing.assert_close(weight, pretrained)


def test_a_test_image_among_the_pretraining_films_is_reported(finished, tmp_path, capsys):
    assert table(finished, artifacts.PRETRAINING_OVERLAP) == []
    folder, study = fork(finished, tmp_path / "w"), table(finished, artifacts.TEST)[0]
    images = np.load(folder / artifacts.IMAGES)
    images[study["image_rows"][0]] = 0.8 * RowFile(folder / artifacts.PRETRAINING_IMAGES).row(5)
    np.save(folder / artifacts.IMAGES, images)
    found = table(run(folder, ["screen"]), artifacts.PRETRAINING_OVERLAP)
    assert found == [{"film": 5, "study_id": study["study_id"], "split": "test"}]
    assert "also validation or test images" in capsys.readouterr().err
