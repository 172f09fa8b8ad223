"""A study's draft beside what is known to be true of it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from radscribe.data.sources import reports
from radscribe.data.sources.entry import Box, Entry
from radscribe.data.sources.ingest import table_writer
from radscribe.evaluation.metrics.findings import finding_names, sides
from radscribe.evaluation.metrics.tally import Array
from radscribe.text.labeler import Labeler

_TEXT = pa.string()
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("study_id", "patient_id", "image_path", "month"), _TEXT),
        **dict.fromkeys(("sex", "projection", "scanner", "site"), _TEXT),
        "age": pa.float32(),
        "year": pa.int32(),
        **dict.fromkeys(("reference", "whole_report", "report", "reason"), _TEXT),
        "labels": pa.map_(_TEXT, pa.bool_()),
        "probabilities": pa.map_(_TEXT, pa.float64()),
        **dict.fromkeys(("findings", "ruled_out"), pa.list_(_TEXT)),
        **dict.fromkeys(("sides", "stated_sides"), pa.map_(_TEXT, _TEXT)),
    }
)


@dataclass(slots=True)
class SiteStudy:
    study_id: str
    patient_id: str
    image_path: str | None = None
    month: str | None = None
    sex: str | None = None
    age: float | None = None
    projection: str | None = None
    scanner: str | None = None
    site: str | None = None
    year: int | None = None

    reference: str | None = None
    """The section of `whole_report` that the wording of a draft is compared with."""
    whole_report: str | None = None
    labels: dict[str, bool] = field(default_factory=dict)
    """Whether the study has each finding. One that is not in it is unknown."""
    sides: dict[str, str] = field(default_factory=dict)

    report: str | None = None
    reason: str | None = None
    """Why there is no report."""
    probabilities: dict[str, float] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)
    stated_sides: dict[str, str] = field(default_factory=dict)
    details: Any = None

    def add_reference(self, entry: Entry, section: str, labeler: Labeler) -> None:
        self.reference = reports.target(entry, section)
        self.whole_report = reports.target(entry, "both")
        labels = labeler.label(self.whole_report)
        self.labels = {name: name in labels.found for name in finding_names(labeler)}
        self.sides = sides(labels)


def report_sides(report: str, labeler: Labeler) -> dict[str, str]:
    return sides(labeler.label(report))


def box_sides(boxes: Sequence[Box]) -> dict[str, str]:
    """The patient's right is on the image's left. The heart has no side."""
    named: dict[str, str] = {}
    for box in boxes:
        side = "right" if box.x + box.w / 2 < 0.5 else "left"
        named[box.label] = side if named.get(box.label, side) == side else "bilateral"
    return {name: side for name, side in named.items() if name != "Cardiomegaly"}


def scored(studies: Iterable[SiteStudy], finding: str) -> tuple[Array, Array, list[SiteStudy]]:
    """The probabilities and the truths of the studies that have both, and those studies."""
    known = [one for one in studies if finding in one.labels and finding in one.probabilities]
    probability = np.array([one.probabilities[finding] for one in known], float)
    return probability, np.array([one.labels[finding] for one in known], float), known


def write_table(path: Path, studies: Sequence[SiteStudy]) -> None:
    with table_writer(path, _SCHEMA) as add:
        for study in studies:
            add(asdict(study))
