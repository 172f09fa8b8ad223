"""Every generator and switch, through the real stages."""

import json
from contextlib import chdir

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from radscribe.core import artifacts, params
from radscribe.models.encoder.folder import load_encoder
from radscribe.models.encoder.inputs import Pixels, open_images
from radscribe.selftraining.initialisation import new_model
from radscribe.selftraining.mixture import Mixture
from radscribe.selftraining.pool import read_pool
from radscribe.training.loop import _BatchDataset
from stages.teacher import prepare
from tests.workspaces import (
    ALL,
    CACHED,
    ROUNDS,
    changed,
    default_params,
    fork,
    run,
    start,
    table,
)

WEIGHTS = "weights.safetensors"


def backbone_weights(folder):
    weights = load_file(folder / WEIGHTS)
    own = (name for name in sorted(weights) if name.startswith(("backbone.", "encoder.backbone.")))
    return torch.cat([weights[name].flatten() for name in own])


@pytest.mark.parametrize(("cut", "precision"), [(8, "float32"), (None, "auto")])
@pytest.mark.parametrize("generator", ["guided", "transformer", "hierarchical"])
def test_each_generator_is_teacher_and_student(finished, tmp_path, generator, cut, precision):
    changes = {"generator": generator, "compute.precision": precision} | (CACHED if cut else {})
    folder = fork(finished, tmp_path / "w", changes)
    run(folder, ["features", "teacher", *ROUNDS])

    beams = {}
    for pair in table(folder, artifacts.Round(1).scored):
        beams.setdefault(pair["study_id"], []).append(pair["beam"])
    pool = read_pool(folder)["study_id"].to_pylist()
    assert beams == {study: [0, 1, 2] for study in pool}
    student = folder / artifacts.Round(1).model
    assert json.loads((student / "model.json").read_bytes())["generator"]["name"] == generator
    frozen = backbone_weights(student).equal(backbone_weights(folder / artifacts.ENCODER))
    assert frozen == (generator == "hierarchical")


@torch.no_grad()
def test_cached_features_lead_to_what_pixels_lead_to(finished, tmp_path):
    finished = run(fork(finished, tmp_path / "w", CACHED), ["features"])
    profile = params.load(finished / "params.yaml").active_profile
    backbone = load_encoder(finished / artifacts.ENCODER).backbone
    cached = open_images(finished / artifacts.IMAGES, finished / artifacts.FEATURES, profile)
    from_pixels = backbone(Pixels(finished / artifacts.IMAGES).read([5, 0]))
    from_cache = backbone(cached.read([5, 0]), cached.cut)
    assert (from_cache - from_pixels).norm() < 0.002 * from_pixels.norm()


def hierarchical(finished, folder, changes):
    """The names and shapes of a model's weights, and its losses on one batch."""
    run(fork(finished, folder, {"generator": "hierarchical"} | changes), ["encoder", "probes"])
    with chdir(folder):
        trainer, drafter = prepare(params.load())
        pairs = Mixture(trainer.train, None, 4, 0, 0)
        data = trainer.data(drafter, pairs, trainer.profile.teacher, False)
        losses = drafter(_BatchDataset(data, 0, trainer.runtime)[0])
    shapes = {name: value.shape for name, value in drafter.state_dict().items()}
    return shapes | {f"loss {name}": () for name in losses}


@pytest.fixture(scope="module")
def whole(finished, tmp_path_factory):
    return hierarchical(finished, tmp_path_factory.mktemp("whole") / "w", {})


@pytest.mark.parametrize(
    ("switch", "part"),
    [
        ("mmsa", "generator.attention.visual.score.weight"),
        ("clinical_features", "generator.attention.clinical.score.weight"),
        ("matching_loss", "loss matching"),
        ("description_loss", "loss description"),
        ("self_attention", "encoder.attention.gamma"),
        ("report_embedding", "encoder.regress.weight"),
    ],
)
def test_a_switch_removes_what_it_names(finished, tmp_path, whole, switch, part):
    without = hierarchical(finished, tmp_path / "w", {f"use.{switch}": False})
    assert part in whole
    assert part not in without
    assert {name for name in whole if "loss" in name} - without.keys() <= {part}


def test_without_description_patterns_18_of_the_50_labels_remain(finished, tmp_path, whole):
    without = hierarchical(finished, tmp_path / "w", {"use.description_patterns": False})
    for name in ("encoder.classify.weight", "generator.label_embeddings"):
        assert (whole[name][0], without[name][0]) == (50, 18)


def test_the_encoder_can_read_clinical_features(finished, tmp_path, whole):
    given = hierarchical(finished, tmp_path / "w", {"use.encoder_clinical_features": True})
    name = "encoder.classify.weight"
    assert given[name][1] - whole[name][1] == 16 + 20 + 2


@pytest.mark.parametrize("switch", ["noise.input", "noise.model"])
def test_a_noise_switch_changes_the_student_and_not_the_teacher(finished, tmp_path, switch):
    folder = run(fork(finished, tmp_path / "w", {switch: False}), ["teacher", "student 1"])
    for number in (0, 1):
        path = artifacts.Round(number).model / WEIGHTS
        assert ((folder / path).read_bytes() == (finished / path).read_bytes()) == (number == 0)


@pytest.mark.parametrize(
    ("profile", "architecture", "generator"),
    [
        ("paper_remote", "resnet50", "transformer"),
        ("paper_zhou", "densenet201", "hierarchical"),
        ("gpu", "convnext_tiny", "guided"),
        ("cpu", "resnet18", "guided"),
        ("quick", "resnet18", "guided"),
    ],
)
def test_every_profile_takes_a_few_steps(tmp_path, tiny_weights, profile, architecture, generator):
    steps = {"min_steps": 2, "max_steps": 2, "batch_size": 2, "checks": 1}
    changes = {
        "profile": profile,
        "phantom.studies": 30,
        "labeled_fraction": 0.7,
        "tau": 0,
        "beam_size": 2,
        "@model.max_tokens": 16,
        "@decoding.consensus": False,
        "@sentence_encoder": str(tiny_weights / "bert"),
        "@encoder.pretrained": False,
        "@scorer.pretrained": False,
    } | dict.fromkeys(["@encoder.training", "@scorer.training", "@teacher", "@student"], steps)
    chosen = changed(default_params(), changes)
    # A probe needs pretrained weights, for which the tests have only a tiny stand-in.
    tiny = {"backbone": str(tiny_weights / "resnet"), "blocks": None}
    own = chosen["profiles"][profile]
    for probe in filter(
        None, [*own["features"].get("probes", {}).values(), own["scorer"].get("probe")]
    ):
        probe |= tiny
    folder = run(start(tmp_path, chosen), ALL[: ALL.index("student 1") + 1])
    model = json.loads((folder / artifacts.Round(1).model / "model.json").read_bytes())
    assert model["encoder"]["backbone"]["architecture"] == architecture
    assert model["generator"]["name"] == generator
    w = json.loads((folder / artifacts.SCORER_METRICS).read_bytes())["w"]
    assert (w == 2.5) == (profile == "paper_remote")


def test_a_student_learns_sides_from_human_reports_alone(finished, monkeypatch):
    monkeypatch.chdir(finished)
    trainer, drafter = prepare(params.load())
    human = trainer.train[0] | {"report": "There is a small left pleural effusion."}
    pseudo = human | {"probabilities": [0.25] * len(drafter.encoder.config.labels.names)}
    data = trainer.data(drafter, Mixture([human], None, 1, 0, 0), trainer.profile.student, True)
    batch = data.collate([human, pseudo], np.random.default_rng(0).spawn(2))

    assert batch["attributes"].flatten(1).any(1).tolist() == [True, False]
    assert batch["stated"][1].equal(batch["attributes"][0])
    assert batch["soft_labels"][1].unique().tolist() == [0.25]


@pytest.mark.parametrize(
    ("given", "reports", "least"),
    [(None, 100, 1), (None, 101, 2), (None, 201, 3), (None, 900, 3), (3, 20, 3), (1, 900, 1)],
)
def test_few_reports_keep_their_rare_words(finished, tmp_path, monkeypatch, given, reports, least):
    monkeypatch.chdir(fork(finished, tmp_path / "w", {"@model.min_word_count": given}))
    chosen = params.load()
    trainer, drafter = prepare(chosen)
    by_count = ["emphysema", "cardiomegaly", "atelectasis"]
    texts = [f"There is {word}." for count, word in enumerate(by_count, 1) for _ in range(count)]
    texts += ["The lungs are clear."] * (reports - len(texts))
    train = [trainer.train[0] | {"report": one} for one in texts]
    model = new_model(drafter.encoder, train, trainer.embeddings, trainer.reader, chosen)
    assert [word for word in by_count if word in model.vocabulary.words] == by_count[least - 1 :]
