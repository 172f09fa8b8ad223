"""Reads the model folders of earlier formats as the present one. No other module knows them."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

from radscribe.core import manifest
from radscribe.training.checkpoint import WEIGHTS, backbone_digest

Description = dict[str, Any]
Weights = dict[str, Tensor]
# Format 1 had only timm backbones, with one input channel and ImageNet's grey statistics.
_FORMAT_1_BACKBONE = {"library": "timm", "arguments": {}, "mean": [0.449], "std": [0.226]}
_FORMAT_2_PROBES_SHARE = 0.35
_NEVER = 2.0  # A threshold that no probability reaches.
_PROVENANCE = {"clinical_features": ["indication", "age", "sex"], "ages": None}


def read_model(folder: Path) -> tuple[Description, Weights]:
    """The contents of a folder's `model.json`, and its weights."""
    saved, weights = manifest.read_description(folder / "model.json"), load_file(folder / WEIGHTS)
    if saved["format_version"] == 1:
        saved = _from_format_1(saved)
    if saved["format_version"] == 2:
        saved, weights = _from_format_2(saved, weights, folder)
    if saved["format_version"] == 3:
        saved, weights = _from_format_3(saved, weights)
    return saved, weights


def read_scorer(folder: Path) -> Description:
    """The contents of `scorer.json`. Before format 4, only its files told a scorer's kind."""
    kind = "probe" if (folder / "probe" / WEIGHTS).exists() else "medclip"
    return {"kind": kind} | manifest.read_description(folder / "scorer.json")


def read_probe_tower(saved: Description, folder: Path) -> tuple[list[Description], Weights]:
    """The members and weights of a scorer's image tower, from its `scorer.json` and its folder."""
    weights = load_file(folder / WEIGHTS)
    if saved["format_version"] > 2:
        return saved["members"], weights
    own = _renamed(weights, "backbone.", "frozen.0.") | _renamed(weights, "probe.", "")
    tower = _renamed(own, "", "ensemble.parts.0.") | {
        "ensemble.weights": weights["scale"][None],
        "ensemble.bias": torch.zeros_like(weights["scale"]),
        "prior": weights["prior"],
    }
    return [_probes([saved["probe"]], own)], tower


def _from_format_1(saved: Description) -> Description:
    encoder = dict(saved["encoder"])
    encoder["backbone"] = _FORMAT_1_BACKBONE | {"architecture": encoder.pop("architecture")}
    decoding = dict(saved.get("habits", {}))
    decoding["ngrams"] = decoding.pop("usage", None)
    absent: Description = {"reliability": {}, "nameable_places": None, "ensemble": None}
    return saved | absent | {"format_version": 2, "encoder": encoder, "decoding": decoding}


def _from_format_2(saved: Description, old: Weights, folder: Path) -> tuple[Description, Weights]:
    """Its encoder, further networks and probes become the members of one classifier. It has no
    thresholds for ruling out, so it rules nothing out until it is calibrated."""
    ensemble = saved["ensemble"] or {"networks": [], "has_probes": False}
    lateral = {"lateral": saved["decoding"]["several_views"] and not ensemble["has_probes"]}
    configs = [saved["encoder"], *ensemble["networks"]]
    members = [{"kind": "network", "encoder": config | lateral} for config in configs]
    prefixes = ["encoder.", *(f"ensemble.networks.{n}." for n in range(len(configs) - 1))]
    parts = [_renamed(old, prefix, "") for prefix in prefixes]
    if ensemble["has_probes"]:
        # A round's model shares the probes of its workspace.
        source = (folder if "provenance" in saved else folder.parents[1]) / "probes"
        stored = load_file(source / WEIGHTS)
        parts.append(_renamed(stored, "frozen.", "frozen.") | _renamed(stored, "frontal.", ""))
        backbones = manifest.read_description(source / "probes.json")["backbones"]
        members.append(_probes(backbones, parts[-1]))

    own = _combination(old, len(configs), ensemble["has_probes"]) | _calibration(saved, old)
    for number, part in enumerate(parts):
        kept = {name: value for name, value in part.items() if not name.startswith("calibration.")}
        own |= _renamed(kept, "", f"ensemble.parts.{number}.")
    weights = _renamed(own, "", "classifier.") | _renamed(old, "generator.", "generator.")
    weights["indication_vectors"] = old["indication_vectors"]

    reliability = None
    if measured := saved["reliability"].get("ensemble" if saved["ensemble"] else "alone"):
        confidence = [measured["confidence_slope"], measured["confidence_offset"]]
        reliability = {"confidence": confidence, "not_assessed": measured["not_assessed"]}
        reliability["cases"] = {}
    kept = {key: saved[key] for key in ("generator", "decoding", "vocabulary", "indication_words")}
    if "provenance" in saved:
        kept |= {"provenance": _PROVENANCE | saved["provenance"], "sha256": saved["sha256"]}
    return kept | {"format_version": 3, "members": members, "reliability": reliability}, weights


def _from_format_3(saved: Description, weights: Weights) -> tuple[Description, Weights]:
    """The precision of its calls was never measured, so until it is calibrated they can only
    stand beside the text. Nor did it count the site's patients with a critical finding."""
    diseases = saved["members"][0]["encoder"]["labels"]["diseases"]
    not_assessed = (saved["reliability"] or {}).get("not_assessed", {})
    wording = torch.full((len(diseases), 3), _NEVER)
    for d, disease in enumerate(diseases):
        if disease not in not_assessed:
            wording[d, 0] = weights["classifier.calibration.thresholds"][d]
        if disease == "Pneumothorax":
            weights["classifier.calibration.rule_out"][d] = 0
    weights["classifier.calibration.wording"] = wording
    if saved["generator"]["name"] == "guided":
        # It also attended to these, which changed its wording and never its findings.
        slots = ("generator.regions.", "generator.clinical.")
        weights = {name: value for name, value in weights.items() if not name.startswith(slots)}
    inputs: Description = {"clinical": {}} if saved["decoding"]["use_clinical"] else {}
    return saved | {"format_version": 4, "inputs": inputs}, weights


def _combination(old: Weights, networks: int, has_probes: bool) -> Weights:
    if "ensemble.means" not in old:
        zeros = torch.zeros_like(old["encoder.calibration.offsets"])
        return {"ensemble.weights": 1 + zeros[None], "ensemble.bias": zeros}
    of_probes = [_FORMAT_2_PROBES_SHARE] * has_probes
    shares = torch.tensor([(1 - sum(of_probes)) / networks] * networks + of_probes)
    means, stds = old["ensemble.means"][:, 0], old["ensemble.stds"][:, 0]
    weights = shares[:, None] * stds[0] / stds
    return {"ensemble.weights": weights, "ensemble.bias": means[0] - (weights * means).sum(0)}


def _calibration(saved: Description, old: Weights) -> Weights:
    owner = "ensemble" if saved["ensemble"] else "encoder"
    own = _renamed(old, f"{owner}.calibration.", "")
    diseases = saved["encoder"]["labels"]["diseases"]
    own["slopes"] = own.pop("slope") * torch.ones_like(own["offsets"])
    own["rule_out"] = torch.zeros(len(diseases))
    nameable = torch.tensor(saved["nameable_places"] or [[True, True]] * len(diseases))
    own["place_thresholds"] = _NEVER * ~nameable
    return _renamed(own, "", "calibration.")


def _probes(backbones: list[Description], weights: Weights) -> Description:
    described = []
    for number, config in enumerate(backbones):
        settings = [config["backbone"], config["extent"]]
        digest = backbone_digest(settings, _renamed(weights, f"frozen.{number}.", ""))
        described.append({"backbone": settings[0], "extent": settings[1], "digest": digest})
    return {"kind": "probes", "backbones": described, "labels": weights["weight"].shape[1]}


def _renamed(weights: Weights, old: str, new: str) -> Weights:
    """The weights whose names begin with `old`, with `new` in its place."""
    return {new + k.removeprefix(old): v for k, v in weights.items() if k.startswith(old)}
