from math import exp, log

import numpy as np
import torch
from pytest import approx
from torch import tensor

from radscribe.models.scorer.interface import medclip_score
from radscribe.models.scorer.medclip import MedClip, affinity, contrastive_loss
from radscribe.models.scorer.training import ScorerObjective
from radscribe.models.scorer.unpaired import UnpairedReports
from radscribe.models.scorer.validation import fit_w
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.sentences import SentenceReader
from tests.workspaces import scorer_params

REPORTS = ["The lungs are clear.", "Small left effusion. No pneumothorax is seen on either side."]


def scorer(**changes):
    torch.manual_seed(0)
    return MedClip.start(scorer_params(**changes)).eval()


def test_the_score_is_w_times_the_cosine_and_never_negative():
    assert medclip_score(tensor([0.3, -0.4]), 2.5).tolist() == approx([0.75, 0])


def test_the_contrastive_loss_is_cross_entropy_both_ways():
    loss = contrastive_loss(tensor([[2.0, 0], [1, 3]]), 100 * torch.eye(2))
    rows, columns = 2 * log(1 + exp(-2)), log(1 + exp(-1)) + log(1 + exp(-3))
    assert loss.item() == approx((rows + columns) / 4)


def test_identical_reports_are_not_each_others_negatives():
    findings, texts = tensor([[1.0, 0], [1, 0], [0, 1]]), tensor([0, 0, 2])
    targets = affinity(findings, texts[:, None] == texts).softmax(1)
    assert targets[0].tolist() == approx([0.5, 0.5, 0], abs=1e-3)


def test_the_matching_loss_sets_an_image_against_a_different_report():
    class Head:
        def match_logits(self, images, reports):
            return torch.stack([torch.zeros(len(images)), (images * reports).sum(1)], 1)

    images, reports = tensor([[2.0, 1]]), tensor([[1.0, 0], [1, 0], [0, 1]])
    loss = ScorerObjective(Head())._matching_loss(images, reports, tensor([[True, True, False]]))
    assert loss.item() == approx((log(1 + exp(-2)) + log(1 + exp(1))) / 2)


def test_a_fitted_w_keeps_most_true_pairs_at_075_and_fewer_at_08():
    cosines = torch.linspace(0.05, 0.25, 200)
    scores = medclip_score(cosines, fit_w(cosines))
    assert (scores >= 0.75).sum() == 140
    assert (scores >= 0.8).sum() < 140


def test_a_film_without_a_report_gets_sentences_that_have_its_labels_and_sides():
    reader, rng = SentenceReader(Labeler()), np.random.default_rng(0)
    labels = LabelSet.of(reader.labeler, patterns=False)
    unpaired = UnpairedReports([reader.target(report) for report in REPORTS], reader, labels)
    for findings in ({}, {"Pleural Effusion": "left"}, {"Pleural Effusion": "right"}) * 4:
        boxes = [
            {"label": label, "x": 0.7 if side == "left" else 0.1, "y": 0.5, "w": 0.2, "h": 0.2}
            for label, side in findings.items()
        ]
        film = {"labels": dict.fromkeys(findings, True), "boxes": boxes}
        words = (token for one in unpaired.draw(film, rng) for token in one.tokens)
        read = reader.labeler.label(tokenization.readable(words))
        assert {m.label: m.side for m in read.mentions if m.label in read.found} == findings


def test_a_reports_vector_does_not_depend_on_its_batch():
    model = scorer()
    together = model.encode_reports([REPORTS[1], REPORTS[0], REPORTS[1]])
    torch.testing.assert_close(together[1], model.encode_reports(REPORTS[:1])[0])
    torch.testing.assert_close(together[0], together[2])
    assert not torch.allclose(together[0], together[1], atol=1e-3)


def test_starts_from_an_open_clip_folder(tmp_path):
    first = scorer()
    first.clip.text.token_embedding.weight.data.mul_(2)
    first.save(tmp_path)
    second = scorer(checkpoint=f"local-dir:{tmp_path}")
    torch.testing.assert_close(second.encode_reports(REPORTS), first.encode_reports(REPORTS))


def test_a_checkpoint_with_a_bert_tower_reloads_without_that_bert(tmp_path, tiny_weights):
    """BiomedCLIP has this shape."""
    import json
    import shutil

    import open_clip
    from safetensors.torch import save_model

    bert = shutil.copytree(tiny_weights / "bert", tmp_path / "bert")
    source = shutil.copytree(bert, tmp_path / "source", ignore=shutil.ignore_patterns("model.*"))
    words = {"hf_model_name": str(bert), "hf_tokenizer_name": str(bert), "context_length": 32}
    vision = {"timm_model_name": "test_resnet", "image_size": 32}
    towers = {"embed_dim": 16, "vision_cfg": vision, "text_cfg": words}
    save_model(open_clip.CustomTextCLIP(**towers), source / "open_clip_model.safetensors")
    (source / "open_clip_config.json").write_text(json.dumps({"model_cfg": towers}))

    started = scorer(checkpoint=f"local-dir:{source}")
    started.save(tmp_path / "saved")
    shutil.rmtree(bert), shutil.rmtree(source)

    reloaded = MedClip.load(tmp_path / "saved")
    torch.testing.assert_close(reloaded.encode_reports(REPORTS), started.encode_reports(REPORTS))
