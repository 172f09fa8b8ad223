"""The names of the labels, and the types that the labeler returns."""

from dataclasses import dataclass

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


@dataclass(frozen=True, slots=True)
class ReportLabels:
    """A report's labels. `diseases` holds only those mentioned, and No Finding where it applies."""

    diseases: dict[str, str]
    patterns: frozenset[str]
    mentions: tuple[Mention, ...]

    @property
    def found(self) -> frozenset[str]:
        """The diseases that the report asserts or suspects; never No Finding."""
        return frozenset(
            name
            for name, status in self.diseases.items()
            if status != NEGATIVE and name != NO_FINDING
        )
