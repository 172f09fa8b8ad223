"""The sections of a report, by their headers."""

import re

_HEADER = re.compile(r"\b(findings?|impression|indication|history|comparison|technique)\s*:", re.I)
_NAMES = {"finding": "findings", "history": "indication"}


def parse_sections(text: str) -> dict[str, str]:
    """Each section's text under its usual name; empty where the report has no headers."""
    parts = _HEADER.split(text)
    return {
        _NAMES.get(name.lower(), name.lower()): " ".join(body.split())
        for name, body in zip(parts[1::2], parts[2::2], strict=True)
    }
