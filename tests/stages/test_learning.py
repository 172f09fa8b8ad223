"""A tiny model that really trains, from random weights, on labelled phantoms and a few reports."""

import json

import numpy as np
import pytest
import torch

from radscribe.core import artifacts, schemas
from radscribe.data.phantom.cases import Finding
from radscribe.data.phantom.drawing import draw
from radscribe.models.encoder.heads import Evidence
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import SIDES
from tests.workspaces import ALL, changed, run, start, table, tiny_params


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_weights):
    changes = {
        "phantom.studies": 400,
        "labeled_fraction": 1,
        "max_rounds": 0,
        "@encoder": {"width": 32, "stride": 8, "frozen_stride": 0},
        "@pretrain.frozen_stride": 0,
        "@pretrain.training": {"min_steps": 350, "max_steps": 350, "batch_size": 16},
        "@pretrain.training.learning_rate": 0.003,
        "@pretrain.training.backbone_learning_rate": 0.003,
        "@encoder.training": {"min_steps": 30, "max_steps": 30, "batch_size": 16},
        "@teacher": {"backbone_learning_rate": 0},
        "@model.max_tokens": 24,
        "@decoding.consensus": False,
    }
    folder = start(tmp_path_factory.mktemp("learns"), changed(tiny_params(tiny_weights), changes))
    schemas.write(folder / artifacts.SCREENED_OUT, [], schemas.SCREENED_OUT)
    stages = [stage for stage in ALL[: ALL.index("evaluate") + 1] if stage != "screen"]
    return run(folder, stages, labelled_films=600)


def test_it_beats_its_own_shuffled_drafts_by_a_wide_margin(trained):
    metrics = json.loads((trained / artifacts.METRICS).read_bytes())
    assert metrics["test"]["f1_micro"] > metrics["shuffled"]["f1_micro"] + 0.25
    assert metrics["test"]["unsupported_claims"] == metrics["test"]["contradictions"] == 0


def test_it_puts_an_effusion_on_the_side_where_it_was_drawn(trained):
    lines = (trained / artifacts.PHANTOM / "truth.csv").read_text("utf-8-sig").splitlines()
    rows = [line.split(",") for line in lines]
    drawn = {
        row[0]: row[2] for row in rows if row[1] == "Pleural Effusion" and row[2] != "bilateral"
    }
    labeler = Labeler()
    right = [
        mention.side == drawn[row["study_id"]]
        for row in table(trained, artifacts.TEST_PREDICTIONS)
        if row["model"] == "best" and row["study_id"] in drawn
        for mention in labeler.label(row["report"]).mentions
        if mention.label == "Pleural Effusion" and mention.side in ("left", "right")
    ]
    assert len(right) >= 4
    assert np.mean(right) > 0.85


@pytest.mark.parametrize(("side", "half"), [("left", 1), ("right", 0)])
def test_the_patients_left_is_on_the_right_of_the_image(side, half):
    finding = Finding("Pleural Effusion", side, None, "severe", False)
    ill, well = (draw(some, np.random.default_rng(0)) for some in ([finding], []))
    assert np.argmax([part.mean() for part in np.hsplit(ill - well.astype(float), 2)]) == half

    evidence, regions = Evidence(1, 1, 1), torch.zeros(4, 4)
    torch.nn.init.ones_(evidence.score.weight)
    regions[2, 3 * half] = 20
    _, details, _ = evidence(regions.view(1, 16, 1), torch.ones(1, 16, dtype=torch.bool), 4)
    assert SIDES[1 + details[0, 0, 0, 1:].argmax()] == side
