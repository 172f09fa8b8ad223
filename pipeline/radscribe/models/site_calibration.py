"""A copy of a delivered model folder, with a site's own calibration."""

import shutil
from collections.abc import Mapping
from pathlib import Path

import torch

from radscribe.core import manifest
from radscribe.core.files import atomic_directory
from radscribe.migration import model_folder
from radscribe.models.thresholds import Thresholds
from radscribe.training.checkpoint import WEIGHTS, save_weights

_NOT_CALIBRATED = "the site's cases did not show it to be learned"


def save_calibrated(
    source: Path,
    out: Path,
    scaling: Mapping[str, tuple[float, float]],
    thresholds: Mapping[str, Thresholds],
    note: str,
) -> None:
    """A disease's log-odds are multiplied and shifted by its `scaling`. `note` opens the card."""
    saved, weights = model_folder.read_model(source)
    diseases = saved["members"][0]["encoder"]["labels"]["diseases"]
    slopes, offsets, state, rule_out = (
        weights[f"classifier.calibration.{name}"]
        for name in ("slopes", "offsets", "thresholds", "rule_out")
    )
    for disease, (slope, offset) in scaling.items():
        d = diseases.index(disease)
        slopes[d], offsets[d] = slope * slopes[d], slope * offsets[d] + offset
        for threshold in (state, rule_out):
            threshold[d] = torch.sigmoid(slope * threshold[d].logit() + offset)
    measured = saved["reliability"] or {"not_assessed": {}, "cases": {}}
    not_assessed, evidence = measured["not_assessed"], saved.setdefault("evidence", {})
    for disease, own in thresholds.items():
        d = diseases.index(disease)
        state[d], rule_out[d] = own.state or state[d], own.rule_out or 0.0
        evidence[disease] = evidence.get(disease, {}) | vars(own)
        if own.state is None:
            not_assessed.setdefault(disease, _NOT_CALIBRATED)
        else:
            not_assessed.pop(disease, None)
    # Confidence was fitted to the old probabilities and decisions.
    saved |= {"reliability": measured | {"confidence": None}, "not_assessed": not_assessed}
    with atomic_directory(out) as folder:
        shutil.copytree(source, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
        shutil.rmtree(folder / "probes", ignore_errors=True)
        save_weights(weights, folder / WEIGHTS)
        card = folder / "README.md"
        card.write_text(f"{note}\n\n{card.read_text('utf-8')}", encoding="utf-8")
        manifest.seal(folder, saved)
