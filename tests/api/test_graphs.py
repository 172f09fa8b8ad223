import os
import subprocess
import sys

import pytest
import torch

from radscribe.models.acceleration.graph import StoredGraph

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="a GPU drafts without graphs")


def test_graphs_draft_and_score_as_torch_does(model, edited_folder, load, films):
    plain = load(edited_folder(without=["graphs"]))
    assert isinstance(model._predictor.drafter.classifier.network.backbone.stages, StoredGraph)
    assert not isinstance(plain._predictor.drafter.classifier.network.backbone.stages, StoredGraph)
    for ours, theirs in zip(
        *(one.draft_batch(films[:6], strict=False) for one in (model, plain)), strict=True
    ):
        assert ours.report == theirs.report
        assert ours.probabilities == pytest.approx(theirs.probabilities, abs=1e-4)
        assert ours.medclip_score == pytest.approx(theirs.medclip_score, abs=1e-3)
    report = "Größere naïve 3.5 cm opacity, left-sided. " * 40
    assert model.score(films[0], report) == pytest.approx(plain.score(films[0], report), abs=1e-3)


def test_drafting_imports_no_model_library(model_folder, films):
    script = (
        "import sys, radscribe; radscribe.load_model(sys.argv[1]).draft(sys.argv[2]);"
        "print({'timm', 'open_clip', 'transformers', 'torch._dynamo'} & sys.modules.keys())"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script, model_folder, films[0]]
    assert subprocess.check_output(command, env=environment, text=True) == "set()\n"
