"""The names of the labels, and the types that the labeler returns."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

POSITIVE, NEGATIVE, UNCERTAIN = "positive", "negative", "uncertain"

NO_FINDING = "No Finding"
SUPPORT_DEVICES = "Support Devices"

# Zhou et al., Table 2, in its order.
DISEASES = (
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Lesion",
    "Airspace Opacity",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Emphysema",
    "Hernia",
    "Fibrosis",
    "Spine Degenerative Changes",
    SUPPORT_DEVICES,
    NO_FINDING,
)
# CheXpert's 14 labels in its column order, under our names.
CHEXPERT_LABELS = (NO_FINDING, *DISEASES[: DISEASES.index("Fracture") + 1], SUPPORT_DEVICES)
# The labels that the CheXpert labeler calls by another name.
CHEXPERT_NAMES = {"Airspace Opacity": "Lung Opacity"}


@dataclass(frozen=True, slots=True)
class Mention:
    """One place where a report names a disease. `text` is `report[start:end]`."""

    label: str
    start: int
    end: int
    text: str
    status: str  # positive, negative or uncertain
    cue: str | None = None  # the words that decided the status, in lower case
    side: str | None = None  # left, right or bilateral
    zone: str | None = None  # upper, middle or lower
    severity: str | None = None  # mild, moderate or severe


class Finding(NamedTuple):
    """What all the mentions of one disease say together."""

    status: str  # positive or uncertain
    side: str | None


def findings_of(mentions: Iterable[Mention]) -> dict[str, Finding]:
    """Positive beats uncertain, and left with right is bilateral."""
    findings: dict[str, Finding] = {}
    for mention in mentions:
        if mention.status != NEGATIVE:
            status, side = findings.get(mention.label, (UNCERTAIN, None))
            if mention.side:
                side = mention.side if side in (None, mention.side) else "bilateral"
            status = POSITIVE if status == POSITIVE else mention.status
            findings[mention.label] = Finding(status, side)
    return findings


def statuses_of(mentions: list[Mention], says_something: bool) -> dict[str, str]:
    """CheXpert's rule: positive beats uncertain, which beats negative."""
    found = {name: finding.status for name, finding in findings_of(mentions).items()}
    diseases = {mention.label: found.get(mention.label, NEGATIVE) for mention in mentions}
    # As in CheXpert, a user's phrases for No Finding name abnormalities that rule it out.
    diseases.pop(NO_FINDING, None)
    if found.keys() <= {SUPPORT_DEVICES} and says_something:
        diseases[NO_FINDING] = POSITIVE
    return diseases


@dataclass(frozen=True, slots=True)
class ReportLabels:
    """A report's labels. `diseases` holds only those mentioned, and No Finding where it applies."""

    diseases: dict[str, str]
    patterns: frozenset[str]
    mentions: tuple[Mention, ...]
    other_abnormalities: frozenset[str] = frozenset()
    """Those of vocabulary/other_abnormalities.toml that the report asserts or suspects."""
    overruled: frozenset[str] = frozenset()
    """The diseases and other abnormalities of which an addendum corrects what was first said."""

    @property
    def is_normal(self) -> bool:
        """Stricter than CheXpert's No Finding, which a report of free air alone would get."""
        return NO_FINDING in self.diseases and not self.other_abnormalities

    @property
    def found(self) -> frozenset[str]:
        """The diseases that the report asserts or suspects; never No Finding."""
        asserted = frozenset(name for name, status in self.diseases.items() if status != NEGATIVE)
        return asserted - {NO_FINDING}
