"""Read every source into one table of studies and one store of decoded images."""

import os
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import row_writer
from radscribe.core.errors import InputError
from radscribe.core.files import writing
from radscribe.core.params.data import DataParams, ImageParams
from radscribe.core.progress import say, track, warn
from radscribe.data.images.acquisition import Acquisition, merged
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.cache import ImageCache
from radscribe.data.images.pixels import FOR_PROCESSING, Pixels, Radiograph, decode
from radscribe.data.sources import catalogue, patient_ids, reports, studies
from radscribe.data.sources.entry import POOL, Entry, Source
from radscribe.data.sources.studies import Study

T = TypeVar("T")
U = TypeVar("U")
_Load = Callable[[Path], Radiograph]

_BATCH = 2048
_TABLES = {
    artifacts.INGESTED_STUDIES: schemas.INGESTED_STUDIES,
    artifacts.INGESTED_REPORTS: schemas.REPORTS,
    artifacts.INGEST_REJECTS: schemas.REJECTS,
}


@dataclass
class SourceSummary:
    """Counts for one source. Each of its `rows` becomes either a stored image or a reject."""

    source: Source
    rows: int = 0
    images: int = 0
    studies: int = 0
    reported: int = 0
    without_patient: int = 0
    lost: int = 0
    for_processing: list[str] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def count_lost(self, study: Study) -> None:
        self.lost += 1
        for entry in study.entries:
            if entry.fault and not entry.excluded:
                self.faults[entry.fault] += 1
                self.examples.setdefault(entry.fault, entry.item)

    def problem(self) -> str:
        """The reason why a run must stop on this source, or an empty string."""
        total, limit = self.studies + self.lost, self.source.params.max_lost
        where = self.source.index or self.source.root
        if self.lost > limit * total:
            causes = "".join(
                f"\n  {count} rows, {reason} (such as {self.examples[reason]})"
                for reason, count in self.faults.most_common(3)
            )
            return (
                f"{self.lost} of the {total} studies of {where} would be lost, which is more than "
                f"source.max_lost ({limit:g}) allows:{causes}\n"
                "Fix them, or raise source.max_lost. `radscribe check PATH` lists every row"
            )
        if not self.rows or not (self.studies or self.source.is_pool):
            return f"{where} holds no usable radiograph, read as layout {self.source.layout}"
        return ""


def ingest(
    data: DataParams,
    images: ImageParams,
    workspace: Path = Path(),
    *,
    cache: Path | None = None,
    before_decoding: Callable[[int], object] = lambda count: None,
    stop_on_loss: bool = True,
) -> list[SourceSummary]:
    """Write the outs of the ingest stage.

    `cache` is a folder that keeps decoded images for later runs. `before_decoding` is called with
    an upper bound on the number of images.
    """
    listed = _list(data)
    if stop_on_loss:  # Missing files are already known, so stop before the slow decoding.
        _stop_if_too_many_lost(_losses_before_decoding(source, found) for source, found in listed)
    before_decoding(sum(min(len(study.usable), 2) for _, found in listed for study in found))
    kept = cache and ImageCache(cache, images.size, hash_contents=data.source.hash_contents)
    load: _Load = kept.load if kept else partial(decode, size=images.size)
    linked = patient_ids.link(e for _, found in listed for study in found for e in study.entries)
    with ExitStack() as stack:
        append = stack.enter_context(
            row_writer(workspace / artifacts.IMAGES, (images.size, images.size), np.uint8)
        )
        add = {
            path: stack.enter_context(table_writer(workspace / path, schema))
            for path, schema in _TABLES.items()
        }
        out = _StudyWriter(append, add, data.report_section, linked)
        summaries = [out.write(source, found, images, load) for source, found in listed]
    if kept:
        kept.prune()
    if stop_on_loss:
        _stop_if_too_many_lost(summaries)
    for summary in summaries:
        _print_summary(summary)
    return summaries


def _list(data: DataParams) -> list[tuple[Source, list[Study]]]:
    used: dict[str, Entry] = {}
    return [
        (source, studies.group(catalogue.READERS[source.layout](source), data.report_section, used))
        for source in catalogue.find_sources(data)
    ]


def _losses_before_decoding(source: Source, found: list[Study]) -> SourceSummary:
    summary = SourceSummary(source, rows=len(found))
    for study in found:
        if study.lost:
            summary.count_lost(study)
        elif study.usable:
            summary.studies += 1
    return summary


def _stop_if_too_many_lost(summaries: Iterable[SourceSummary]) -> None:
    if problems := [problem for summary in summaries if (problem := summary.problem())]:
        raise InputError("\n".join(problems))


def _print_summary(summary: SourceSummary) -> None:
    name = summary.source.name
    rest = ", and the rest listed with their reasons" if summary.images < summary.rows else ""
    say(
        f"{name}: {summary.studies} studies, {summary.reported} with a report; {summary.images} of "
        f"{summary.rows} rows kept{rest}"
    )
    if summary.lost:
        reason = summary.faults.most_common(1)[0][0]
        warn(f"{name}: {summary.lost} studies are lost, most often as {reason}")
    if raw := summary.for_processing:
        warn(f"{name}: {len(raw)} images, such as {raw[0]}, are {FOR_PROCESSING}")
    if summary.without_patient and summary.reported:
        warn(
            f"{name}: {summary.without_patient} studies have no patient id and count as a patient "
            "each, so one person could be in both training and test"
        )


@dataclass
class _StudyWriter:
    append_image: Callable[[Pixels], int]
    add: dict[Path, Callable[[schemas.Row], None]]
    section: str
    linked: dict[str, str]
    ids: set[str] = field(default_factory=set)

    def write(
        self, source: Source, found: list[Study], images: ImageParams, load: _Load
    ) -> SourceSummary:
        summary = SourceSummary(source)
        decoded = map_in_threads(lambda study: studies.decode(study, images, load), found)
        for study in track(decoded, f"Decoding {source.name}", len(found)):
            summary.rows += len(study.entries)
            if study.images:
                self._keep(study, source, summary)
            elif study.lost:
                summary.count_lost(study)
            for entry in study.entries:
                if reason := entry.excluded or entry.fault:
                    reject = {"source": source.name, "item": entry.item, "reason": reason}
                    self.add[artifacts.INGEST_REJECTS](reject)
        return summary

    def _keep(self, study: Study, source: Source, summary: SourceSummary) -> None:
        first = study.images[0][0]
        study_id = f"{source.name}/{first.study_id}" if source.is_pool else first.study_id
        while study_id in self.ids:
            study_id += "+"
        self.ids.add(study_id)
        # A table may give the report or the age on just one of a study's rows.
        entries = [first, *study.entries]
        headers = [image for _, image in study.images]
        patient = _first([e.patient_id for e in entries] + [h.patient for h in headers])
        split = _first(e.split for e in entries if e.split != POOL) or first.split
        indication = " ".join((_first(entry.indication for entry in entries) or "").split())
        self.add[artifacts.INGESTED_STUDIES](
            {
                "study_id": study_id,
                "patient_id": self.linked.get(pseudonym(patient), patient) if patient else study_id,
                "source": source.name,
                "clinical_indication": indication,
                "image_path": str(first.path),
                "image_rows": [self.append_image(image.pixels) for image in headers],
                "views": [entry.view for entry, _ in study.images],
                "age": _first([e.age for e in entries] + [h.age for h in headers]),
                "sex": _first([e.sex for e in entries] + [h.sex for h in headers]),
                **asdict(_acquisition(study)),
                "publisher_split": POOL if source.is_pool else split,
            }
        )
        if report := _first(reports.target(entry, self.section) for entry in entries):
            rest = _first(reports.rest(entry, self.section) for entry in entries)
            row = {"study_id": study_id, "report": report, "indication": indication}
            self.add[artifacts.INGESTED_REPORTS](row | {"impression": rest})
        summary.for_processing += [str(e.path) for e, image in study.images if image.for_processing]
        summary.studies += 1
        summary.images += len(headers)
        summary.reported += bool(report)
        summary.without_patient += not patient


def _acquisition(study: Study) -> Acquisition:
    """The projection is that of the first image. The other fields may come from any row."""
    entry, image = study.images[0]
    rows = [other.acquisition for other in study.entries]
    headers = [other.acquisition for _, other in study.images]
    projection = entry.acquisition.projection or image.acquisition.projection
    return replace(merged([entry.acquisition, *rows, *headers]), projection=projection)


def _first(values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value not in (None, "")), None)


def map_in_threads(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Yield the results in order, with only a few of them in memory at a time."""
    threads = min(os.cpu_count() or 1, 8)
    with ThreadPoolExecutor(threads) as pool:
        waiting: deque[Future[U]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > 4 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


@contextmanager
def table_writer(path: Path, schema: pa.Schema) -> Iterator[Callable[[schemas.Row], None]]:
    rows: list[schemas.Row] = []
    with schemas.writer(path, schema) as out:

        def flush() -> None:
            with writing(path):  # The other tables are open too.
                out.write_table(pa.Table.from_pylist(rows, schema))
            rows.clear()

        def add(row: schemas.Row) -> None:
            rows.append({name: _valid_unicode(value) for name, value in row.items()})
            if len(rows) == _BATCH:
                flush()

        yield add
        flush()


def _valid_unicode(value: object) -> object:
    """A file name from an old archive may not be valid Unicode, which Parquet requires."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
