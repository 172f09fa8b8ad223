"""Drafts and references joined on `study_id`, from mappings or from users' tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.tables import Table, read_table
from radscribe.text.tokenization import metric_tokens

# ROUGE-L's time grows with the product of two reports' lengths.
MAX_CHARACTERS = 10_000
_NAMED = 10


@dataclass(frozen=True)
class Pairs:
    """Aligned lists, sorted by study so that the order of a file's rows changes no result."""

    study_ids: list[str]
    patients: list[str]
    drafts: list[str]
    references: list[str]


def join(
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    patients: Mapping[str, str] | None = None,
    names: tuple[object, object] = ("predictions", "references"),
) -> Pairs:
    """A study with no known patient counts as a patient of its own. `names` are for messages."""
    if not references:
        raise InputError(f"{names[1]} holds no reports")
    faults = []
    for name, reports, others in zip(
        names, (predictions, references), (references, predictions), strict=True
    ):
        checks = {
            "lacks study_id": [i for i in others if i not in reports],
            "has a report that is not text for study_id": [
                i for i, report in reports.items() if not isinstance(report, str)
            ],
            f"has a report of over {MAX_CHARACTERS:,} characters for study_id": [
                i for i, report in reports.items() if len(str(report)) > MAX_CHARACTERS
            ],
        }
        faults += [f"{name} {fault} {_some(ids)}" for fault, ids in checks.items() if ids]
    if predictions.keys() - references.keys() and references.keys() - predictions.keys():
        faults.append("ids must be spelt alike, so 7 is neither 007 nor 7.0")
    if faults:
        raise InputError("; ".join(faults))
    if blank := [i for i, report in references.items() if not metric_tokens(report)]:
        raise InputError(f"{names[1]} has an empty report for study_id {_some(blank)}")
    ids = sorted(references, key=str)
    known = patients or {}
    return Pairs(
        study_ids=ids,
        patients=[f"patient {known[i]}" if known.get(i) else f"study {i}" for i in ids],
        drafts=[predictions[i] for i in ids],
        references=[references[i] for i in ids],
    )


def read_pairs(predictions: Path, references: Path) -> Pairs:
    """Both tables have `study_id` and `report`; either may add `patient_id`."""
    tables = [_read(predictions), _read(references)]
    drafts, truth = ({row["study_id"]: row["report"] for row in table.rows} for table in tables)
    patients = {
        row["study_id"]: row["patient_id"]
        for table in tables
        for row in table.rows
        if row.get("patient_id")
    }
    return join(drafts, truth, patients, names=(predictions, references))


def _read(path: Path) -> Table:
    table = read_table(path, expect=("study_id", "report", "patient_id"))
    table.require("study_id", "report")
    lines = defaultdict(list)
    for index, row in enumerate(table.rows):
        lines[row["study_id"]].append(table.line(index))
    if "" in lines:
        raise InputError(f"{path} has no study_id on line {_some(lines[''])}")
    if repeated := [f"{i} (lines {_some(at)})" for i, at in lines.items() if len(at) > 1]:
        raise InputError(f"{path} repeats study_id {_some(repeated)}")
    return table


def _some(items: Sequence[object]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(str(item)[:100] for item in items[:_NAMED]) + more
