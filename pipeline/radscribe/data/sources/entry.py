"""A reader's input, `Source`, and the rows that it yields, `Entry`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from radscribe.core.params.data import SourceParams
from radscribe.core.tables import is_blank
from radscribe.data.images.acquisition import Acquisition, parse_projection, parse_year
from radscribe.data.images.attributes import (
    UNKNOWN,
    is_radiography,
    parse_age,
    parse_sex,
    parse_view,
)

TRAIN, VALIDATION, TEST, POOL = "train", "validation", "test", "pool"
MAX_REPORT = 20_000

_NOT_KNOWN = Acquisition()
_SPLITS = {
    TRAIN: ("train", "training"),
    VALIDATION: ("validation", "validate", "valid", "val", "dev"),
    TEST: ("test", "testing"),
    POOL: ("pool", "unlabeled", "unlabelled", ""),
}
SPLIT_NAMES = {spelling: split for split, spellings in _SPLITS.items() for spelling in spellings}


@dataclass(frozen=True)
class Source:
    """A data set or a pool whose layout has been recognised."""

    name: str
    layout: str
    root: Path
    """The folder that holds it."""
    index: Path | None
    """The table or JSON file that lists it, if one was named or recognised."""
    params: SourceParams
    is_pool: bool = False

    @property
    def images_root(self) -> Path:
        given = self.params.images_root
        return Path(given).expanduser() if given else self.root


@dataclass(frozen=True, slots=True)
class Box:
    """Where a finding is, in shares of the image's width and height from its top left corner."""

    label: str
    x: float
    y: float
    w: float
    h: float


@dataclass(slots=True)
class Entry:
    """One row of a source. It ends either as an image in the store or as a reject."""

    item: str
    """The file and line by which messages and rejects name the row."""
    study_id: str
    path: Path | None = None
    patient_id: str = ""
    other_patient_id: str = ""
    """A second id, where a sheet and a DICOM header each give one."""
    view: str = UNKNOWN
    split: str | None = None
    findings: str = ""
    impression: str = ""
    indication: str = ""
    age: float | None = None
    sex: str | None = None
    acquisition: Acquisition = _NOT_KNOWN
    labels: Mapping[str, str] | None = None
    """The publisher's labels, under the labeler's names."""
    boxes: tuple[Box, ...] = ()
    unreadable_report: bool = False
    """Its report states and denies nothing, so it counts as a study without one."""
    fault: str = ""
    """Why it cannot be used. Faults count towards `source.max_lost`."""
    excluded: str = ""
    """Why it is left out although it is not damaged, as a CT row is."""

    @classmethod
    def from_row(
        cls, item: str, study_id: str, row: Mapping[str, str], roles: Mapping[str, str]
    ) -> Self:
        """What a table's row says of its image and patient. `roles` gives each role's column."""
        cells = {role: row.get(column, "") for role, column in roles.items()}
        known = {role: cell for role, cell in cells.items() if not is_blank(cell)}
        modality = cells.get("modality", "")
        return cls(
            item,
            study_id,
            patient_id=known.get("patient_id", ""),
            view=parse_view(cells.get("view") or cells.get("projection", "")),
            age=parse_age(cells.get("age", "")),
            sex=parse_sex(cells.get("sex", "")),
            acquisition=Acquisition(
                projection=parse_projection(cells.get("projection", ""), cells.get("view", "")),
                scanner=known.get("scanner"),
                site=known.get("site"),
                accession=known.get("accession"),
                year=parse_year(cells.get("year", "")),
            ),
            excluded=""
            if is_radiography(modality)
            else f"not a radiograph: modality {modality[:16]}",
        )

    @property
    def reason(self) -> str:
        """Why it is a reject, or blank."""
        return self.excluded or self.fault
