"""Sample the findings of a phantom."""

from dataclasses import dataclass

import numpy as np

NORMAL_SHARE = 0.48
SEVERITIES = ("mild", "moderate", "severe")


@dataclass(frozen=True)
class Finding:
    label: str
    side: str | None
    """The patient's side, so left is on the right of the image."""
    zone: str | None
    severity: str
    faint: bool


@dataclass(frozen=True)
class _Kind:
    weight: float
    sides: tuple[str | None, ...] = ("left", "right")
    zones: tuple[str | None, ...] = (None,)


_KINDS = {
    "Cardiomegaly": _Kind(16, sides=(None,)),
    "Pleural Effusion": _Kind(16, sides=("left", "right", "left", "right", "bilateral")),
    "Consolidation": _Kind(13, zones=("upper", "middle", "lower")),
    "Lung Lesion": _Kind(10, zones=("upper", "middle", "lower")),
    "Support Devices": _Kind(9),
    "Atelectasis": _Kind(8, zones=("lower",)),
    "Edema": _Kind(7, sides=(None,)),
    "Pneumothorax": _Kind(4),
    "Hernia": _Kind(3, sides=(None,)),
}
LABELS = tuple(_KINDS)


def draw_findings(rng: np.random.Generator) -> list[Finding]:
    if rng.random() < NORMAL_SHARE:
        return []
    weights = np.array([kind.weight for kind in _KINDS.values()])
    count = rng.choice([1, 2, 3], p=[0.58, 0.32, 0.1])
    chosen = sorted(rng.choice(len(LABELS), count, replace=False, p=weights / weights.sum()))
    findings = []
    for label in (LABELS[i] for i in chosen):
        kind = _KINDS[label]
        side, zone = (options[rng.integers(len(options))] for options in (kind.sides, kind.zones))
        severity = SEVERITIES[rng.integers(3)]
        faint = label != "Support Devices" and rng.random() < 0.15
        findings.append(Finding(label, side, zone, severity, faint))
    return findings
