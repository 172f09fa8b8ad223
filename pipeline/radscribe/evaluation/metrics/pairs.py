"""Drafts and references joined on `study_id`, from mappings or from users' tables."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.tables import fold, read_table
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


@dataclass(frozen=True)
class Columns:
    """The headings in users' tables. The references' default to those of the predictions."""

    id: str = "study_id"
    text: str = "report"
    reference_id: str | None = None
    reference_text: str | None = None
    patient: str | None = None


def join(
    predictions: Mapping[str, str],
    references: Mapping[str, str],
    patients: Mapping[str, str] | None = None,
    names: tuple[object, object] = ("predictions", "references"),
) -> Pairs:
    """A study with no known patient counts as a patient of its own. `names` are for messages."""
    for name, reports in zip(names, (predictions, references), strict=True):
        if not hasattr(reports, "items"):
            raise InputError(f"{name} must map each study id to its report, as a dict does")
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


def read_pairs(predictions: Path, references: Path, columns: Columns | None = None) -> Pairs:
    """Each table has an id and a report, and either may have a patient id."""
    columns = columns or Columns()
    drafts, draft_patients = _read(predictions, "--", columns.id, columns.text, columns.patient)
    truth, patients = _read(
        references,
        "--reference-",
        columns.reference_id or columns.id,
        columns.reference_text or columns.text,
        columns.patient,
    )
    patients = draft_patients | patients
    if columns.patient and not patients:
        raise InputError(f"--patient-column: neither table has ids under {columns.patient!r}")
    return join(drafts, truth, patients, names=(predictions, references))


def _read(
    path: Path, flag_prefix: str, id_heading: str, text_heading: str, patient_heading: str | None
) -> tuple[dict[str, str], dict[str, str]]:
    """Each study's report, and the patient of each study that names one."""
    headings = (id_heading, text_heading, patient_heading or "patient_id")
    table = read_table(path, expect=headings)
    id_column, text_column, patient_column = map(fold, headings)
    for column, flag in ((id_column, "id-column"), (text_column, "text-column")):
        if column not in table.columns:
            raise InputError(
                f"{path} has no column {column}; its columns are {', '.join(table.columns)}. "
                f"Name the right one with {flag_prefix}{flag}"
            )
    lines = defaultdict(list)
    for index, row in enumerate(table.rows):
        lines[row[id_column]].append(table.line(index))
    if "" in lines:
        raise InputError(f"{path} has no {id_column} on line {_some(lines[''])}")
    if repeated := [f"{i} (lines {_some(at)})" for i, at in lines.items() if len(at) > 1]:
        raise InputError(f"{path} repeats {id_column} {_some(repeated)}")
    return (
        {row[id_column]: row[text_column] for row in table.rows},
        {row[id_column]: row[patient_column] for row in table.rows if row.get(patient_column)},
    )


def _some(items: Sequence[object]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(str(item)[:100] for item in items[:_NAMED]) + more
