"""The teacher's ensemble, its candidates, and what a student takes from it."""

import json

import pytest
import torch
from safetensors.torch import load_file

from radscribe.core import artifacts
from radscribe.models.encoder.calibration import Calibration
from radscribe.models.ensemble.ridge import RidgeProbe, shared_targets
from radscribe.models.reliability import fit_reliability, nameable_places
from radscribe.training import noise
from tests.workspaces import ALL, ROUND, fork, run, table


def described(folder, number):
    return json.loads((folder / artifacts.Round(number).model / "model.json").read_bytes())


def weights(folder, number, prefix):
    saved = load_file(folder / artifacts.Round(number).model / "weights.safetensors")
    return torch.cat([saved[key].flatten() for key in sorted(saved) if key.startswith(prefix)])


def planted(studies):
    torch.manual_seed(0)
    features = torch.randn(studies, 6)
    ill = features[:, :2] > 0.5
    return features, torch.cat([ill, ~ill.any(1, keepdim=True)], 1).float()


def test_a_probes_held_out_scores_are_those_of_a_fit_without_the_patient():
    features, labels = planted(40)
    patients = ["twice", "twice", *map(str, range(38))]
    _, held_out = RidgeProbe.fit([features], [1], labels, 2, patients)
    scaled = (features - features.mean(0)) / features.std(0, correction=0) / 6**0.5
    rest = scaled[2:]
    solved = torch.linalg.solve(rest.T @ rest + 3 * torch.eye(6), rest.T)
    expected = scaled[:2] @ solved @ shared_targets(labels, 2)[2:]
    torch.testing.assert_close(held_out[:2], expected, atol=1e-4, rtol=1e-3)


def test_a_probe_finds_a_planted_signal_and_takes_a_missing_block_as_the_mean():
    features, labels = planted(300)
    blocks = [features[:, :3], features[:, 3:]]
    probe, _ = RidgeProbe.fit([b[:200] for b in blocks], [1, 1], labels[:200], 2, range(200))
    scores = probe([b[200:] for b in blocks])[:, 0]
    ill = labels[200:, 0] > 0
    assert (scores[ill, None] > scores[~ill]).float().mean() > 0.95
    mean = blocks[1][:200].mean(0, keepdim=True)
    torch.testing.assert_close(
        probe([blocks[0][:1], mean * torch.nan]), probe([blocks[0][:1], mean])
    )


def test_every_images_candidates_differ_in_their_findings(finished):
    candidates = {}
    for pair in table(finished, artifacts.Round(1).generated):
        candidates.setdefault(pair["study_id"], set()).add(tuple(pair["findings"]))
        assert dict(pair["probability"])["Cardiomegaly"] == pair["probabilities"][1]
    assert {len(findings) for findings in candidates.values()} == {3}


def test_a_student_sees_fresh_noise_at_every_step(finished, tmp_path, monkeypatch):
    seen, move = [], noise._move
    monkeypatch.setattr(noise, "_move", lambda rng: seen.append(move(rng)) or seen[-1])
    run(fork(finished, tmp_path / "w"), ["student 1"])
    assert len({str(one) for one in seen}) == len(seen) >= 4 * 6


def test_peers_and_each_student_join_the_next_teacher(finished, tmp_path, tiny_weights):
    changes = {"@encoder.peers": [str(tiny_weights / "resnet")], "max_rounds": 2}
    folder = fork(finished, tmp_path / "w", changes)
    run(folder, ["encoder", "teacher", *(f"{stage} 1" for stage in ROUND)])
    (folder / artifacts.Round(1).validation).write_text('{"improved": true, "score": 0}')
    run(folder, [f"{stage} 2" for stage in ROUND])

    assert [len(described(folder, n)["ensemble"]["networks"]) for n in range(3)] == [1, 2, 3]
    for number in (0, 1):
        member = weights(folder, 2, f"ensemble.networks.{number + 1}.")
        assert member.equal(weights(folder, number, "encoder."))
    peer = weights(folder, 0, "ensemble.networks.0.backbone.")
    assert not peer.equal(weights(folder, 0, "encoder.backbone."))


def test_only_the_teachers_probes_read_a_pool_studys_indication(finished):
    import numpy as np

    scores = np.load(finished / artifacts.PROBE_SCORES)
    pool = [s["image_rows"][0] for s in table(finished, artifacts.STUDIES) if s["split"] == "pool"]
    assert not np.allclose(scores[pool, 0], scores[pool, 1], atol=1e-3)


def test_with_cross_validation_every_report_trains_and_calibrates(finished, tmp_path, tiny_weights):
    probe = {"backbone": str(tiny_weights / "resnet"), "image_size": 32, "stride": 4}
    changes = {"use.cross_validation": True, "@scorer.probe": probe, "phantom.studies": 140}
    folder = run(fork(finished, tmp_path / "w", changes | {"labeled_fraction": 0.3}), ALL)
    train = table(folder, artifacts.TRAIN)
    assert train == table(folder, artifacts.VALIDATION)
    assert not {s["patient_id"] for s in train} & {
        s["patient_id"] for s in table(folder, artifacts.TEST)
    }
    assert len(load_file(folder / artifacts.OUT_OF_FOLD)["logits"]) == len(train)
    assert json.loads((folder / artifacts.METRICS).read_bytes())["human_reports"] == len(train)
    assert json.loads((folder / artifacts.PROVENANCE).read_bytes())["round"] == 1

    from radscribe import load_model

    row = table(folder, artifacts.TEST_PREDICTIONS)[0]
    with pytest.warns(UserWarning, match="phantoms"):
        model = load_model(folder / artifacts.BEST)
    drafted = model.draft(folder / artifacts.PHANTOM / f"images/{row['study_id']}.png")
    assert drafted.medclip_score == pytest.approx(row["medclip_score"], abs=0.02)


def test_a_whole_model_can_be_the_start_of_another(finished, tmp_path):
    still = {"learning_rate": 1e-12, "backbone_learning_rate": 1e-12}
    changes = {"start_from.model": str(finished / artifacts.BEST), "seed": 5}
    changes |= {"@encoder.training": still, "@teacher": still, "labeled_fraction": 0.2}
    folder = fork(finished, tmp_path / "w", changes)
    run(folder, ["survey", "split", "screen", "labels", "embed", "encoder", "probes", "teacher"])
    lent = load_file(finished / artifacts.BEST / "weights.safetensors")
    ours = load_file(folder / artifacts.Round(0).model / "weights.safetensors")
    assert ours["encoder.project.weight"].allclose(lent["encoder.project.weight"])
    assert ours["generator.summary"].allclose(lent["generator.summary"])
    theirs, own = (described(one, 0)["vocabulary"] for one in (finished, folder))
    rows = [own.index(word) for word in theirs]
    name = "generator.decoder.embed.weight"
    assert ours[name][rows].allclose(lent[name])


def test_training_reports_that_were_chosen_for_disease_move_no_threshold():
    torch.manual_seed(0)
    logits = torch.randn(2000, 3)
    labels = (torch.rand(2000, 3) < (2 * logits - 3).sigmoid()).float()
    usual, enriched = Calibration(3, 3), Calibration(3, 3)
    usual.fit(logits[:400], labels[:400], labels[400:800])
    enriched.fit(logits[:400], labels[:400], labels[400:][labels[400:].sum(1).argsort()[-400:]])
    torch.testing.assert_close(enriched(logits).mean(0), usual(logits).mean(0), atol=0.03, rtol=0)


def test_confidence_is_calibrated_and_unlearned_diseases_are_named():
    torch.manual_seed(0)
    chances = torch.rand(4000, 3) * torch.tensor([1, 0.2, 0.2])
    labels = (torch.rand(4000, 3) < chances).float()
    chances[:, 1] = 0.2 - chances[:, 1]
    trained_on = labels * torch.tensor([1, 1, 0])
    named = chances > 0.5
    fitted = fit_reliability(chances, named, labels, trained_on, ["learned", "noise", "unseen"])
    confidence, right = fitted.confidence(chances, named), (named == labels).all(1).float()
    for part in confidence.argsort().chunk(4):
        assert abs(confidence[part].mean() - right[part].mean()) < 0.05
    assert list(fitted.not_assessed) == ["noise", "unseen"]
    assert "no better than chance" in fitted.not_assessed["noise"]
    assert "too few training cases (0)" in fitted.not_assessed["unseen"]


def test_a_side_is_named_only_where_it_was_right_on_validation():
    stated = torch.tensor([1, 2] * 10)[:, None, None].repeat(1, 3, 2)
    predicted = stated.clone()
    predicted[:, 1] = 1  # It always says left.
    stated[2:, 2] = 0  # Two cases prove nothing.
    assert nameable_places(predicted, stated)[:, 0].tolist() == [True, False, False]
