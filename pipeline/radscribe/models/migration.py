"""Reads the descriptions of earlier model formats as the present one. Weights need no change."""

from typing import Any

# Format 1 had only timm backbones, with one input channel and ImageNet's grey statistics.
_FORMAT_1_BACKBONE = {"library": "timm", "arguments": {}, "mean": [0.449], "std": [0.226]}


def upgrade(description: dict[str, Any]) -> dict[str, Any]:
    """The contents of a `model.json` or an `encoder.json`."""
    if description["format_version"] > 1:
        return description
    encoder = dict(description["encoder"])
    encoder["backbone"] = _FORMAT_1_BACKBONE | {"architecture": encoder.pop("architecture")}
    decoding = dict(description.get("habits", {}))
    decoding["ngrams"] = decoding.pop("usage", None)
    return description | {
        "encoder": encoder,
        "decoding": decoding,
        "stock_sentences": description.get("rehearsed", []),
        "reliability": {},
        "nameable_places": None,
        "ensemble": None,
    }
