"""Joins the drafts of a ledger to the reports that radiologists wrote later."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from radscribe.core.errors import InputError
from radscribe.core.params.data import DataParams
from radscribe.core.schemas import Row
from radscribe.data.sources import catalogue, export, reports, table
from radscribe.data.sources.entry import REFERENCE, Entry
from radscribe.evaluation import training_record
from radscribe.evaluation.studies import ScoredStudy
from radscribe.site.ledger import key_id, read_ledger
from radscribe.text.labeler import Labeler

_COPIED = (
    *("sex", "age", "projection", "scanner", "site"),
    *("reason", "probabilities", "ruled_out", "check", "priority"),
)


def join_ledger(
    ledger: Path, sheet: DataParams | None, folder: Path | None
) -> tuple[list[ScoredStudy], Labeler, dict[str, Any]]:
    """The studies of one model: that in `folder`, or else the one that drafted last."""
    if not (rows := read_ledger(ledger)):
        raise InputError(f"the ledger {ledger} holds no study yet")
    model_id, labeler, record = max(rows, key=lambda row: row["time"])["model_id"], Labeler(), None
    if folder:
        from radscribe.api.model import load_model

        model, record = load_model(folder), training_record.read(folder)
        model_id, labeler = model.model_id, model.labeler
    references, left_out, warnings = _references(sheet, rows) if sheet else ({}, Counter(), [])
    studies = []
    for number, row in enumerate(rows):
        if row["model_id"] != model_id:
            left_out["other_model"] += 1
        elif record and row["patient_id"] and record.has_patient(row["patient_id"]):
            left_out["trained_on"] += 1
        else:
            studies.append(_study(row, labeler))
            if sheet and number in references:
                studies[-1].set_truth(references[number], sheet.report_section, labeler)
    if not studies:
        raise InputError(f"{ledger} holds no draft by {folder} of a patient it did not train on")
    repeats = Counter(study.study_id for study in studies)
    for number, study in enumerate(studies):
        study.study_id += f" ({number})" * (repeats[study.study_id] > 1)
    if sheet and not (record and record.patients and rows[0]["key_id"] == key_id()):
        warnings.append(
            "Patients whom the model trained on are not left out. That takes --model, and one "
            "site key for training, `watch` and `validate`."
        )
    if any(row["synthetic"] for row in rows if row["model_id"] == model_id):
        warnings.append("The model was trained on phantoms, so these figures are synthetic.")
    return studies, labeler, {"model_id": model_id, "left_out": left_out, "warnings": warnings}


def _study(row: Row, labeler: Labeler) -> ScoredStudy:
    day = row["study_date"] or row["time"]
    return ScoredStudy(
        study_id=row["accession"] or row["study_uid"] or row["orthanc_id"],
        patient_id=row["patient_id"] or row["orthanc_id"],
        month=f"{day:%Y-%m}",
        **{key: row[key] for key in _COPIED if row[key] is not None},
    ).with_draft(row["report"], labeler)


def _references(
    sheet: DataParams, rows: list[Row]
) -> tuple[dict[int, Entry], Counter[str], list[str]]:
    """The final report or the labels of each ledger row that has any, by the row's number."""
    source = catalogue.find_sources(sheet, REFERENCE)[0]
    if source.layout != "table":
        raise InputError(f"{sheet.data_root} is not a sheet of accession numbers and reports")
    index = export.StudyIndex[int]()
    for number, row in enumerate(rows):
        index.add(number, row["study_uid"], row["accession"])

    entries_of: dict[int, list[Entry]] = defaultdict(list)
    left_out, faults = Counter[str](), []
    for entry, cells in table.rows(source):
        matches = index.find(cells)
        if len({rows[n]["patient_id"] for n in matches}) > 1:
            entry.fault = "ambiguous: the ledger has this id for several patients"
        if reports.add_own_text(entry, cells).fault:
            faults.append(f"{entry.item}: {entry.fault}")
        elif not entry.excluded and any(_content(entry)):
            left_out["not_in_ledger"] += not matches
            for number in matches:
                entries_of[number].append(entry)
    references = {}
    for number, entries in entries_of.items():
        if len(set(map(_content, entries))) > 1:
            faults.append(f"{entries[-1].item}: conflict: the study has different reports")
        else:
            references[number] = entries[0]
    if not references:
        raise InputError(
            f"no report of {source.index} belongs to a study of the ledger. They are joined by "
            "accession number or study UID" + "".join(f"\n  {fault}" for fault in faults[:3])
        )
    left_out["unusable"] = len(faults)
    warnings = [f"{len(faults)} reports are not used, such as {faults[0]}"] if faults else []
    return references, left_out, warnings


def _content(entry: Entry) -> tuple[str, frozenset[tuple[str, str]]]:
    return reports.target(entry, "both"), frozenset(entry.labels.items())
