"""The study's arms. Each is a change to a run with pretraining at 10% of Open-i's labels."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

BASE, ALL_REPORTS = "10", "100"
_GIVEN = object()
"""Stands for a path that the command line gives."""


@dataclass(frozen=True)
class Arm:
    title: str
    changes: Mapping[str, object] = field(default_factory=dict)


_UNPRETRAINED: dict[str, object] = {"pretrain_on": [], "start_from.pretrained": None}
_ZHOU = {"generator": "hierarchical", "max_rounds": 0}
# Consensus decoding holds a draft to the classifier's findings, which would hide the attention.
_FREE_ZHOU = _ZHOU | {"++profiles.cpu.decoding.consensus": False}

# Neighbours differ in late stages where they can, so that DVC reruns little between them.
ARMS = {
    ALL_REPORTS: Arm("100%", {"labeled_fraction": 1}),
    BASE: Arm("10%"),
    "no-filter": Arm("No filter (tau 0)", {"tau": 0}),
    "tau-0.6": Arm("tau 0.6", {"tau": 0.6}),
    "tau-0.9": Arm("tau 0.9", {"tau": 0.9}),
    "equal-steps": Arm("Supervised, with the student's steps", {"pseudo_ratio": 0}),
    "two-rounds": Arm("Two rounds", {"max_rounds": 2}),
    "remote": Arm("REMOTE's protocol (outside the budget)", {"start_from.scorer": _GIVEN}),
    "no-input-noise": Arm("No input noise", {"noise.input": False}),
    "no-model-noise": Arm("No model noise", {"noise.model": False}),
    "external-pools": Arm("External pools", {"pools": _GIVEN}),
    "hierarchical": Arm("Zhou et al.'s generator", _ZHOU),
    "hierarchical-free": Arm("Without consensus decoding", _FREE_ZHOU),
    "hierarchical-no-attention": Arm(
        "And without semantic attention", _FREE_ZHOU | {"use.mmsa": False}
    ),
    "1": Arm("1%", {"labeled_fraction": 0.01}),
    "50-reports": Arm(
        "About 50 reports in all", {"labeled_fraction": 0.021, "use.budget_validation": True}
    ),
    "100-plain": Arm("100%, no pretraining", _UNPRETRAINED | {"labeled_fraction": 1}),
    "10-plain": Arm("10%, no pretraining", _UNPRETRAINED),
    "1-plain": Arm("1%, no pretraining", _UNPRETRAINED | {"labeled_fraction": 0.01}),
}


def settings(arm: str, seed: int, paths: Mapping[str, object], extra: Sequence[str]) -> list[str]:
    """The values of `-S` for one run. `extra` overrules the study's own, and the arm both."""
    common = {"dataset": "openi", "profile": "cpu", "labeled_fraction": 0.1, "seed": seed}
    common |= {key: paths[key] for key in ("data_root", "pretrain_on")}
    changes = {key: paths[key] if new is _GIVEN else new for key, new in ARMS[arm].changes.items()}
    values = {key: json.dumps(value) for key, value in common.items()}
    values |= {key: value for key, _, value in (one.partition("=") for one in extra)}
    values |= {key: json.dumps(value) for key, value in changes.items()}
    return [f"{key}={value}" for key, value in values.items()]
