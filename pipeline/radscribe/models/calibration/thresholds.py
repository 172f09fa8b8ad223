"""A finding's thresholds, and how many cases it takes to set them."""

import math
from dataclasses import dataclass

NEVER = 2.0
"""A threshold that no probability reaches."""
SENSITIVITY = 0.95
"""The share of a finding's cases that must not be ruled out."""
CRITICAL_CASES = 29
"""A critical finding is neither stated nor ruled out until this many of the site's own patients
have had it. It is the fewest that, if none is missed, show a sensitivity of 90% with 95%
confidence: 0.9^29 < 0.05."""


@dataclass(frozen=True)
class Thresholds:
    """Probabilities. None stands for never, since too few cases were seen."""

    state: float | None
    """From here on the finding is in the default draft's text."""
    rule_out: float | None
    """Below this it is ruled out."""
    check: float | None = None
    """From here on it is listed beside the text. None for a finding that is not assessed."""
    certain: float | None = None
    """From here on it is stated without a hedge."""


def cases_needed(sensitivity: float = SENSITIVITY) -> int:
    """To rule a finding out."""
    return math.ceil(round(sensitivity / (1 - sensitivity), 6))
