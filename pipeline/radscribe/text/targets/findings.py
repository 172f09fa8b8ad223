"""A report's labels as arrays."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radscribe.text.labeler import NO_FINDING, Labeler, Mention

# What a report can say of a disease. The first value of each is "nothing".
STATUSES = (None, "positive", "uncertain")
SIDES = (None, "left", "right", "bilateral")
ZONES = (None, "upper", "middle", "lower")
SEVERITIES = (None, "mild", "moderate", "severe")
UNKNOWN = -1

Attributes = NDArray[np.int64]
"""[diseases, 4]: indices into STATUSES, SIDES, ZONES and SEVERITIES."""


@dataclass(frozen=True)
class LabelSet:
    """The labels that a model predicts, in the order of its outputs: diseases come first."""

    diseases: tuple[str, ...]
    others: tuple[str, ...]
    """No Finding, then any description patterns."""

    @classmethod
    def of(cls, labeler: Labeler, patterns: bool) -> "LabelSet":
        diseases = tuple(name for name in labeler.diseases if name != NO_FINDING)
        return cls(diseases, (NO_FINDING, *(labeler.patterns if patterns else ())))

    @property
    def names(self) -> tuple[str, ...]:
        return self.diseases + self.others

    def vector(self, statuses: dict[str, str]) -> NDArray[np.float32]:
        """1 for a label that is positive or uncertain, and otherwise 0."""
        values = [statuses.get(name, "negative") != "negative" for name in self.names]
        return np.array(values, np.float32)

    def attributes(self, mentions: Iterable[Mention]) -> Attributes:
        attributes = np.zeros((len(self.diseases), 4), np.int64)
        for mention in mentions:
            if mention.status == "negative" or mention.label not in self.diseases:
                continue
            said = attributes[self.diseases.index(mention.label)]
            status, side = STATUSES.index(mention.status), SIDES.index(mention.side)
            said[0] = min(said[0] or status, status)
            if side:
                said[1] = side if said[1] in (0, side) else SIDES.index("bilateral")
            said[2] = said[2] or ZONES.index(mention.zone)
            said[3] = max(said[3], SEVERITIES.index(mention.severity))
        return attributes
