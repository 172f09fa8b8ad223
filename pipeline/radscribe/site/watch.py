"""Keeps a ledger's drafts in step with the studies of an Orthanc server.

A study's row stands for the files that Orthanc holds now, and is made again when they change. A run
starts by comparing the ledger with all studies, so it does not matter where the last one stopped.
"""

from collections import Counter
from contextlib import suppress
from datetime import date
from pathlib import Path
from time import sleep, time

from pydicom import Dataset

from radscribe.api.draft import json_row, structured_report
from radscribe.api.images import InputImage
from radscribe.api.model import Model
from radscribe.core.errors import InputError, OutputError
from radscribe.core.progress import say, warn
from radscribe.core.schemas import Row
from radscribe.data.images.header import parse_header
from radscribe.migration.ledger import still_stands
from radscribe.models.input_check import WARNINGS
from radscribe.site import ledger
from radscribe.site.copies import earlier_copies, film_hash
from radscribe.site.orthanc import Orthanc, RequestFailed, Study

POLL_SECONDS, MAX_RETRY_SECONDS = 1, 900
_OUTCOME = ("images_hash", "model_id", "reason", "warnings")
_KEPT = (*_OUTCOME, "study_uid", "accession", "film_hash", "time")
"""The columns that stay in memory. Only a row of an earlier run has its `time` there."""


class Watcher:
    def __init__(self, orthanc: Orthanc, model: Model, folder: Path, store_sr: bool) -> None:
        self._orthanc, self._model, self._folder, self._store_sr = orthanc, model, folder, store_sr
        self._keyed, rows = ledger.keyer(), ledger.read_ledger(folder)
        self._rows = {row["orthanc_id"]: {name: row[name] for name in _KEPT} for row in rows}
        self._rows_of_uid = Counter(row["study_uid"] for row in rows)
        # Exams of other body parts are remembered, so that no start downloads them again.
        self._other_exams_file = folder / ".other_exams"
        self._other_exams_file.touch()
        self._other_exams = set(self._other_exams_file.read_text().split())
        self.waiting: dict[str, Path] = {}
        """The studies to look at, each with a file that has a byte for each unfinished attempt."""

    def follow(self) -> None:
        """Catch up for ever, and wait for Orthanc whenever it is away."""
        is_away = False
        while True:
            try:
                self.catch_up(back_off=True)
                is_away = False
            except RequestFailed as error:
                if not is_away:
                    warn(f"{error}; waiting for it")
                is_away = True
            sleep(POLL_SECONDS)

    def catch_up(self, back_off: bool = False) -> int:
        """Visit the waiting studies, and return how many failed.

        An attempt is noted on disk before it starts, so a study that killed the process goes last.
        """
        for study_id in self._orthanc.changed_studies():
            self.waiting[study_id] = self._folder / f".{self._keyed(study_id)}.attempts"
        tried = {study_id: file.stat() for study_id, file in self.waiting.items() if file.exists()}
        queue = [study_id for study_id in self.waiting if study_id not in tried]
        for study_id, attempts in sorted(tried.items(), key=lambda item: item[1].st_mtime):
            pause = min(4 ** (attempts.st_size - 1), MAX_RETRY_SECONDS)
            if not back_off or abs(time() - attempts.st_mtime) >= pause:
                queue.append(study_id)
        return sum(not self._attempt(study_id) for study_id in queue)

    def _attempt(self, study_id: str) -> bool:
        attempts = self.waiting[study_id]
        with attempts.open("a") as file:
            file.write(".")
        try:
            study = self._orthanc.study(study_id)
            is_arriving = study and not study.record["IsStable"]
            if study and not is_arriving:
                self._update(study)
        except OutputError:
            raise
        except Exception as error:  # One study must not hold up the others.
            self._orthanc.last_changes()  # This raises if the fault is the whole server's.
            # The text of a library's error can quote a header.
            cause = error if isinstance(error, InputError) else type(error).__name__
            warn(f"study {study_id} will be tried again: {cause}")
            return False
        attempts.unlink()
        if not is_arriving:
            del self.waiting[study_id]
        return True

    def _update(self, study: Study) -> None:
        key, tags = self._keyed(study.record["ID"]), study.record["MainDicomTags"]
        # A file that replaces another keeps its instance id, but not its FileUuid.
        images_hash = self._keyed(str([instance["FileUuid"] for instance in study.instances]))
        is_anonymised_copy = self._keyed(study.record.get("AnonymizedFrom", "")) in self._rows
        if not study.instances or images_hash in self._other_exams or is_anonymised_copy:
            self._withdraw([key])
            return
        if key in self._rows and self._is_current(self._rows[key], study, images_hash):
            return
        files = [
            InputImage(each["MainDicomTags"]["SOPInstanceUID"], self._orthanc.download(each["ID"]))
            for each in study.instances
        ]
        images = list(filter(_has_header, files))
        row = {"orthanc_id": key, "images_hash": images_hash} | _study_columns(tags, images)
        if (copies := earlier_copies(self._orthanc, study, row, images, self._rows)) is None:
            self._withdraw([key])
            return
        drafted = self._draft(files)
        row = drafted | row | {"accession": drafted.get("accession") or row["accession"]}
        self._withdraw(copies)
        if row["reason"] and _show_another_part(images, tags.get("StudyDescription")):
            self._withdraw([key])
            self._other_exams.add(images_hash)
            with self._other_exams_file.open("a") as file:
                print(images_hash, file=file)
            return
        if any(self._rows.get(key, {}).get(name) != row.get(name) for name in _OUTCOME):
            ledger.append(self._folder, [row])
            say(f"added a study to the ledger{', without a report' if row['reason'] else ''}")
        self._rows[key] = {name: row.get(name) for name in _KEPT}

    def _is_current(self, row: Row, study: Study, images_hash: str) -> bool:
        # A decoder that ran out of memory looks like a corrupt file, so each start tries again.
        if row["time"] and "corrupt" in f"{row['reason']} {row['warnings']}":
            return False
        instance_ids = (instance["ID"] for instance in study.instances)
        return row["images_hash"] == images_hash or (
            self._rows_of_uid[row["study_uid"]] == 1  # An earlier release counted each copy.
            and still_stands(row, study.record, instance_ids, self._keyed)
        )

    def _draft(self, files: list[InputImage]) -> Row:
        try:
            draft = self._model.draft(files)
        except InputError as error:
            row = _image_columns(next(filter(_has_header, files), None)) | {"reason": str(error)}
            return row | {"model_id": self._model.model_id, "synthetic": self._model.synthetic}
        row = json_row(draft) | _image_columns(draft._views[0])
        row |= {"findings": list(draft.findings), "warnings": list(draft.warnings or ())}
        if draft.reason != WARNINGS["blank"]:  # Blank films of different exams are alike.
            row["film_hash"] = film_hash(draft._views[0])
        # The report is stored before the row. If the process dies between the two, the next run
        # stores a report with the same UID, which Orthanc keeps once.
        if self._store_sr and draft.report is not None:
            try:
                content = structured_report(draft)
            except InputError as error:
                warn(str(error))
                row["warnings"].append(str(error))
            else:
                self._orthanc.store(content)
        return row

    def _withdraw(self, keys: list[str]) -> None:
        if known := self._rows.keys() & keys:
            ledger.withdraw(self._folder, known)
            for key in known:
                del self._rows[key]
            say(f"studies withdrawn from the ledger after a correction in Orthanc: {len(known)}")


def _has_header(image: InputImage) -> bool:
    with suppress(InputError):
        return image.header is not None
    return False


def _image_columns(image: InputImage | None) -> Row:
    if not (image and (header := image.header)):
        return {}
    patient = {"patient_id": ledger.keyer()(header.patient)} if header.patient else {}
    return header.study_columns() | patient


def _study_columns(tags: dict[str, str], images: list[InputImage]) -> Row:
    """Orthanc keeps the tags of a study's first instance, so later headers come before them."""
    accessions = (image.header.accession for image in images if image.header)
    accession = next(filter(None, accessions), tags.get("AccessionNumber") or None)
    row: Row = {"study_uid": tags["StudyInstanceUID"], "accession": accession}
    with suppress(ValueError):
        row["study_date"] = date.fromisoformat((tags.get("StudyDate") or "").replace(".", ""))
    return row


def _show_another_part(images: list[InputImage], study_description: str | None) -> bool:
    """Whether the study's description, or else every film's header, names another body part."""
    described = Dataset()
    described.SeriesDescription = study_description
    films = [image.header for image in images if image.header and not image.header.not_a_chest_film]
    return any(
        headers and all(header.doubt.startswith("not a chest") for header in headers)
        for headers in ([parse_header(described)], films)
    )
