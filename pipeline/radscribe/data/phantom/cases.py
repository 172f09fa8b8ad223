"""Sample the findings of a phantom."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

NORMAL_SHARE = 0.48
SEVERITIES = ("mild", "moderate", "severe")
_KINDS = tomllib.loads(Path(__file__).with_name("findings.toml").read_text("utf-8"))
LABELS = tuple(_KINDS)


@dataclass(frozen=True)
class Finding:
    label: str
    side: str | None
    """The patient's side, so left is on the right of the image."""
    zone: str | None
    severity: str
    faint: bool


def draw_findings(rng: np.random.Generator) -> list[Finding]:
    if rng.random() < NORMAL_SHARE:
        return []
    weights = np.array([kind["weight"] for kind in _KINDS.values()])
    count = rng.choice([1, 2, 3], p=[0.58, 0.32, 0.1])
    chosen = sorted(rng.choice(len(LABELS), count, replace=False, p=weights / weights.sum()))
    findings = []
    for label in (LABELS[i] for i in chosen):
        places = (_KINDS[label].get(key, [None]) for key in ("sides", "zones"))
        side, zone = (options[rng.integers(len(options))] for options in places)
        severity = SEVERITIES[rng.integers(3)]
        faint = label != "Support Devices" and rng.random() < 0.15
        findings.append(Finding(label, side, zone, severity, faint))
    return findings
