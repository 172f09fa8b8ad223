"""Drafts each stable study of an Orthanc server once, into a ledger.

The ledger is the only state. A run starts by comparing it with all of Orthanc's studies, so it
does not matter where the last run stopped.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from datetime import date
from pathlib import Path
from time import monotonic, sleep
from typing import Any

from radscribe.api.draft import json_row, structured_report
from radscribe.api.images import InputImage
from radscribe.api.model import Model
from radscribe.api.studies import group_by_study
from radscribe.core.errors import InputError
from radscribe.core.progress import say, warn
from radscribe.core.schemas import Row
from radscribe.site import ledger
from radscribe.site.orthanc import NotAuthorized, Orthanc, RequestFailed, Unreachable

POLL_SECONDS, RETRY_SECONDS = 1, 60
_ROWS_PER_FILE = 16


class Watcher:
    def __init__(self, orthanc: Orthanc, model: Model, folder: Path, store_sr: bool) -> None:
        self._orthanc, self._model, self._folder, self._store_sr = orthanc, model, folder, store_sr
        rows = ledger.read_ledger(folder, ["orthanc_id", "images_hash"])
        self._drafted = {row["orthanc_id"]: row["images_hash"] for row in rows}
        self._unrecorded: list[Row] = []
        self.waiting: dict[str, float] = {}
        """The studies to look at. One that failed has the time of its next try, and others 0."""

    def follow(self) -> None:
        """Catch up for ever, and wait for Orthanc whenever it is away."""
        is_away = False
        while True:
            try:
                self.catch_up()
                is_away = False
            except (Unreachable, RequestFailed) as error:
                if not is_away:
                    warn(f"{error}; waiting for it")
                is_away = True
            sleep(POLL_SECONDS)

    def catch_up(self) -> None:
        self.waiting |= dict.fromkeys(self._orthanc.changed_studies(), 0)
        try:
            for study_id in [one for one, due in self.waiting.items() if due <= monotonic()]:
                self._visit_or_postpone(study_id)
                if len(self._unrecorded) == _ROWS_PER_FILE:
                    self._record()
        finally:
            if self._unrecorded:
                self._record()

    def _visit_or_postpone(self, study_id: str) -> None:
        try:
            self._visit(study_id)
        except (Unreachable, NotAuthorized):
            raise
        except Exception as error:  # One study must not hold up the others.
            # The text of a library's error can quote a header.
            cause = error if isinstance(error, InputError) else type(error).__name__
            warn(f"study {study_id} will be tried again: {cause}")
            self.waiting[study_id] = monotonic() + RETRY_SECONDS

    def _visit(self, study_id: str) -> None:
        """Draft the study if its images are new. One that is still arriving keeps waiting."""
        study = self._orthanc.study(study_id)
        if study and not study["IsStable"]:
            return
        if study and (instances := self._orthanc.radiographs(study_id)):
            images_hash = hashlib.sha256(" ".join(instances).encode()).hexdigest()[:16]
            if self._drafted.get(study_id) != images_hash:
                images = [InputImage(one, self._orthanc.download(one)) for one in instances]
                row = self._draft(images) | _study_columns(study["MainDicomTags"])
                self._unrecorded.append(row | {"orthanc_id": study_id, "images_hash": images_hash})
        del self.waiting[study_id]

    def _draft(self, images: list[InputImage]) -> Row:
        row = {"model_id": self._model.model_id, "synthetic": self._model.synthetic}
        unreadable: list[InputError] = []
        groups = group_by_study([images], unreadable.append)
        readable = [image for group in groups for image in group]
        try:
            if not readable:
                raise unreadable[0]
            draft = self._model.draft(readable)
        except InputError as error:
            return row | _image_columns(readable) | {"reason": str(error)}
        notes = [str(error) for error in unreadable]
        # The report is stored before the row. If the process dies between the two, the next run
        # stores a report with the same UID, which Orthanc keeps once.
        if self._store_sr:
            try:
                content = structured_report(draft)
            except InputError as error:
                notes.append(str(error))
            else:
                self._orthanc.store(content)
        for note in notes:
            warn(note)
        row |= json_row(draft) | _image_columns(draft._views)
        return row | {"findings": list(draft.findings), "warnings": (draft.warnings or []) + notes}

    def _record(self) -> None:
        rows, self._unrecorded = self._unrecorded, []
        ledger.append(self._folder, rows)
        self._drafted |= {row["orthanc_id"]: row["images_hash"] for row in rows}
        refused = sum(row.get("report") is None for row in rows)
        say(f"studies added to the ledger: {len(rows)}, of which without a report: {refused}")


def _study_columns(tags: dict[str, Any]) -> Row:
    row = {"study_uid": tags["StudyInstanceUID"], "accession": tags.get("AccessionNumber") or None}
    with suppress(ValueError):
        row["study_date"] = date.fromisoformat((tags.get("StudyDate") or "").replace(".", ""))
    return row


def _image_columns(images: Sequence[InputImage]) -> Row:
    if not (images and (header := images[0].header)):
        return {}
    patient = {"patient_id": header.patient or None, "age": header.age, "sex": header.sex}
    return asdict(header.acquisition) | patient
