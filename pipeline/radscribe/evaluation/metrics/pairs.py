"""Drafts and references joined on `study_id`, from mappings or from users' tables.

A pair is a row of reported studies with a `draft`. Pairs are sorted by study, so that the order of
a file's rows changes no result.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.params.data import ColumnParams, SourceParams
from radscribe.core.progress import warn
from radscribe.core.schemas import Row
from radscribe.core.tables import Table, fold, read_table
from radscribe.data.sources import reports as report_text
from radscribe.data.sources.columns import KEYS, TEXTS, find_roles, headings
from radscribe.data.sources.entry import Entry, Source
from radscribe.text.targets.sentences import whole_report
from radscribe.text.tokenization import metric_tokens

# ROUGE-L's time grows with the product of two reports' lengths.
MAX_CHARACTERS = 10_000
_NAMED = 10


@dataclass(frozen=True)
class Columns:
    """The headings in users' tables. The references' default to those of the predictions."""

    id: str = "study_id"
    text: str = "report"
    reference_id: str | None = None
    reference_text: str | None = None
    patient: str | None = None


def join_sections(predictions: Mapping[str, str], references: Mapping[str, str]) -> list[Row]:
    """For reports as people write them, of which the findings sections are scored."""
    for name, reports in {"predictions": predictions, "references": references}.items():
        if not hasattr(reports, "items"):
            raise InputError(f"{name} must map each study id to its report, as a dict does")
        others = [i for i, report in reports.items() if not isinstance(report, str)]
        _refuse(f"{name} has a report that is not text for study_id", others)
        _check_lengths(name, reports)
    blank = [i for i, report in references.items() if not metric_tokens(report)]
    _refuse("references has an empty report for study_id", blank)
    drafts = {i: {"draft": _draft_section(draft, "findings")} for i, draft in predictions.items()}
    versions = {i: [_as_ingested({"report": references[i]}, "findings")] for i in references}
    return _join(drafts, versions, ("predictions", "references"))


def read_pairs(
    predictions: Path, references: Path, columns: Columns, section: str = "findings"
) -> list[Row]:
    """The references are read as ingest reads a sheet. Either table may have a patient id."""
    drafts = _read_drafts(predictions, columns, section)
    pairs = _join(drafts, _read_references(references, columns, section), (predictions, references))
    if columns.patient and not any(pair["patient"] for pair in pairs):
        raise InputError(f"--patient-column: neither table has ids under {columns.patient!r}")
    return pairs


def _join(
    drafts: Mapping[str, Row], versions: Mapping[str, list[Row]], names: tuple[object, object]
) -> list[Row]:
    """A study is scored if its `versions` agree on a report. Without a patient, it is its own."""
    truth = {
        i: final[0]
        for i, rows in versions.items()
        if (final := [row for row in rows if row["report"]])
        and len({whole_report(row) for row in final}) == 1
    }
    if left_out := [i for i in versions if i not in truth]:
        warn(
            f"{names[1]}: {len(left_out)} studies are not scored, since they have no final "
            f"report or several that disagree: {_some(left_out)}"
        )
    if not truth:
        raise InputError(f"{names[1]} holds no reports")
    undrafted = [i for i in truth if i not in drafts]
    unknown = [i for i in drafts if i not in versions]
    if undrafted and unknown:
        raise InputError(
            f"{names[0]} lacks study_id {_some(undrafted)}; {names[1]} lacks study_id "
            f"{_some(unknown)}; ids must be spelt alike, so 7 is neither 007 nor 7.0"
        )
    _refuse(f"{names[0]} lacks study_id", undrafted)
    _refuse(f"{names[1]} lacks study_id", unknown)
    _check_lengths(names[0], {i: drafts[i]["draft"] for i in truth})
    _check_lengths(names[1], {i: truth[i]["report"] for i in truth})
    pairs = []
    for i in sorted(truth, key=str):
        patient = next(filter(None, (row.get("patient") for row in (*versions[i], drafts[i]))), "")
        ids = {"study_id": i, "patient_id": f"patient {patient}" if patient else f"study {i}"}
        pairs.append(truth[i] | drafts[i] | ids | {"patient": patient})
    return pairs


def _check_lengths(name: object, reports: Mapping[str, str]) -> None:
    long = [i for i, report in reports.items() if len(report) > MAX_CHARACTERS]
    _refuse(f"{name} has a report of over {MAX_CHARACTERS:,} characters for study_id", long)


def _as_ingested(cells: Mapping[str, str], section: str, where: str = "") -> Row:
    entry = report_text.add_own_text(Entry("", ""), cells)
    if entry.fault == report_text.TOO_LONG:
        raise InputError(f"{where} has a report of over {MAX_CHARACTERS:,} characters")
    return {
        "report": report_text.target(entry, section),
        "impression": report_text.rest(entry, section),
    }


def _draft_section(draft: str, section: str, where: str = "") -> str:
    """Ingest drops a text that states and denies nothing, but a draft's wording is still scored."""
    ingested: str = _as_ingested({"report": draft}, section, where)["report"]
    sections = report_text.sections_of(draft)
    return ingested or sections.get(section) or sections.get("findings", "")


def _read_drafts(path: Path, columns: Columns, section: str) -> dict[str, Row]:
    patient = fold(columns.patient or "patient_id")
    table = read_table(path, expect=(columns.id, columns.text, patient))
    id_column = _require(table, columns.id, "--id-column")
    text_column = _require(table, columns.text, "--text-column")
    lines, drafts = defaultdict(list), {}
    for index, row in enumerate(table.rows):
        i = row[id_column]
        lines[i].append(table.lines[index])
        draft = _draft_section(row[text_column], section, f"{path}, {id_column} {i},")
        drafts[i] = {"draft": draft, "patient": row.get(patient)}
    _refuse(f"{path} has no {id_column} on line", lines.get("", []))
    repeated = [f"{i} (lines {_some(at)})" for i, at in lines.items() if len(at) > 1]
    _refuse(f"{path} repeats {id_column}", repeated)
    return drafts


def _read_references(path: Path, columns: Columns, section: str) -> dict[str, list[Row]]:
    """Each study's rows. One that holds no final report has an empty `report`."""
    from radscribe.data.sources import table as sheet  # It loads the image libraries.

    id_heading = columns.reference_id or columns.id
    text_heading = columns.reference_text or columns.text
    table = read_table(path, expect=(id_heading, text_heading, *headings(ColumnParams())))
    named: dict[str, str] = {}
    # A heading that the user did not change leaves the choice to ingest's usual ones.
    if fold(id_heading) in table.columns or id_heading != Columns.id:
        column = _require(table, id_heading, "--reference-id-column")
        named = {"study_id": column, "accession": column}
    if text_heading != Columns.text:
        named["report"] = _require(table, text_heading, "--reference-text-column")
    if columns.patient and fold(columns.patient) in table.columns:
        named["patient_id"] = columns.patient
    params = SourceParams(columns=ColumnParams(**named))
    roles = find_roles(table, params.columns, strict=True)
    if not roles.keys() & KEYS:
        _require(table, id_heading, "--reference-id-column")
    if not roles.keys() & TEXTS:
        _require(table, text_heading, "--reference-text-column")
    versions = defaultdict(list)
    for entry, cells in sheet.rows(Source("references", "table", path.parent, path, params)):
        row = _as_ingested({} if entry.fault or entry.excluded else cells, section, entry.item)
        versions[entry.study_id].append(row | {"patient": entry.patient_id})
    return versions


def _require(table: Table, heading: str, flag: str) -> str:
    if fold(heading) not in table.columns:
        raise InputError(
            f"{table.path} has no column {fold(heading)}; its columns are "
            f"{', '.join(table.columns)}. Name the right one with {flag}"
        )
    return fold(heading)


def _refuse(fault: str, items: Sequence[object]) -> None:
    if items:
        raise InputError(f"{fault} {_some(items)}")


def _some(items: Sequence[object]) -> str:
    more = f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else ""
    return ", ".join(str(item)[:100] for item in items[:_NAMED]) + more
