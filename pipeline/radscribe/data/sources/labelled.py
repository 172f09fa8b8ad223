"""Films that have labels and no reports, for pretraining."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import row_writer
from radscribe.core.errors import InputError
from radscribe.core.params.data import SourceParams
from radscribe.core.progress import say, track
from radscribe.data.images.attributes import FRONTAL, LATERAL
from radscribe.data.images.cache import ImageCache
from radscribe.data.images.limits import UnusableImage
from radscribe.data.images.pixels import Pixels, scaled
from radscribe.data.phantom.dataset import LABELLED_FILMS, make_labelled
from radscribe.data.sources import catalogue, chestmnist, chexpert, label_table, nih, rsna, survey
from radscribe.data.sources.entry import Entry, Source
from radscribe.data.sources.ingest import SourceSummary, map_in_threads, table_writer
from radscribe.data.sources.studies import Study

PHANTOM, CHESTMNIST = "phantom", "chestmnist"

_READERS = {
    "nih": nih.read,
    "chexpert": chexpert.read,
    "rsna": rsna.read,
    "table": label_table.read,
}
_LATERAL = "lateral: only frontal films are used"

_Film = tuple[Entry, Pixels | None]
"""The pixels are None where the entry says why it is not used."""


def survey_labelled(pretrain_on: list[str], params: SourceParams) -> list[dict[str, Any]]:
    """A summary of the sets' files, which changes only when they do."""
    summaries: list[dict[str, Any]] = []
    for name in pretrain_on:
        if name in (PHANTOM, CHESTMNIST):  # The code or a checksum fixes what they hold.
            summaries.append({"name": name})
            continue
        source = _source(name, _without_site_layout(params))
        summaries.append(survey.summary(source))
    return summaries


def ingest_labelled(pretrain_on: list[str], size: int, params: SourceParams, cache: Path) -> None:
    """Write the films to pretrain on, their image store, and the rows that are left out."""
    params = _without_site_layout(params)
    images = ImageCache(cache / "pretraining", size, hash_contents=params.hash_contents)
    with (
        row_writer(artifacts.PRETRAINING_IMAGES, (size, size), np.uint8) as add_image,
        table_writer(artifacts.PRETRAINING_FILMS, schemas.PRETRAINING_FILMS) as add_film,
        table_writer(artifacts.PRETRAINING_REJECTS, schemas.REJECTS) as add_reject,
    ):
        for name in pretrain_on:
            if name == CHESTMNIST:
                name = str(chestmnist.fetch(size, cache.parent / artifacts.DOWNLOADS, params))
            source, films = _open(name, size, params, images)
            summary, positives = SourceSummary(source), Counter[str]()
            for entry, pixels in films:
                summary.rows += 1
                if pixels is None:
                    reason = entry.excluded or entry.fault
                    add_reject({"source": source.name, "item": entry.item, "reason": reason})
                    if not entry.excluded:
                        summary.count_lost(Study([entry]))
                    continue
                row = _row(source, entry)
                add_image(pixels)
                add_film(row)
                summary.studies += 1
                positives.update(label for label, found in row["labels"].items() if found)
            if problem := summary.problem():
                raise InputError(problem)
            counts = ", ".join(f"{label} {count}" for label, count in positives.most_common())
            say(f"{source.name}: {summary.studies} of {summary.rows} films kept; {counts}")
    images.prune()


def _without_site_layout(params: SourceParams) -> SourceParams:
    """The site's headings and folders describe its own data, and must not change pretraining."""
    site = {"columns", "images_root", "reports_root"}
    return SourceParams(**params.model_dump(exclude=site))


def _source(name: str, params: SourceParams) -> Source:
    path = catalogue.existing(name, "a labelled set")
    if path.suffix.lower() == ".npz":
        return Source(path.stem, CHESTMNIST, path, None, params)
    layout, root, index = catalogue.recognise(path, "auto", params)
    if layout not in _READERS:
        raise InputError(
            f"{path} has no labels that can be read. Give NIH ChestX-ray14, CheXpert, RSNA, or a "
            "table with a column of image paths and a column for each finding"
        )
    return Source(catalogue.name_of(path), layout, root, index, params)


def _entries(source: Source) -> list[Entry]:
    by_file: dict[Path, Entry] = {}
    entries = list(_READERS[source.layout](source))
    for entry in entries:
        if entry.view == LATERAL:
            entry.excluded = _LATERAL
        elif not entry.fault and set((entry.labels or {}).values()) <= {"uncertain"}:
            entry.excluded = "unlabelled: no finding is marked as present or absent"
        elif entry.path and (first := by_file.setdefault(entry.path, entry)) is not entry:
            if first.labels == entry.labels:
                entry.excluded = "repeated: an earlier row has this image"
            else:
                first.fault = entry.fault = "conflict: rows with this image disagree"
    return entries


def _open(
    name: str, size: int, params: SourceParams, cache: ImageCache
) -> tuple[Source, Iterator[_Film]]:
    if name == PHANTOM:
        drawn = map(make_labelled, track(range(LABELLED_FILMS), "Drawing labelled phantoms"))
        return Source(name, name, Path(name), None, params), (_scale(*one, size) for one in drawn)
    source = _source(name, params)
    if source.layout == CHESTMNIST:
        return source, (_scale(*film, size) for film in chestmnist.read(source.root))
    entries = _entries(source)
    films = map_in_threads(lambda entry: _decode(entry, cache), entries)
    return source, track(films, f"Decoding {source.name}", len(entries))


def _decode(entry: Entry, cache: ImageCache) -> _Film:
    if entry.fault or entry.excluded:
        return entry, None
    assert entry.path
    try:
        image = cache.load(entry.path)
    except UnusableImage as error:
        entry.fault = error.reason
        return entry, None
    if image.view == LATERAL and entry.view != FRONTAL:
        entry.excluded = _LATERAL
        return entry, None
    entry.patient_id = entry.patient_id or image.patient
    entry.age = image.age if entry.age is None else entry.age
    return entry, image.pixels


def _scale(entry: Entry, values: Pixels, size: int) -> _Film:
    try:
        return entry, scaled(Path(entry.item), values, size)
    except UnusableImage as error:
        entry.fault = error.reason
        return entry, None


def _row(source: Source, entry: Entry) -> schemas.Row:
    statuses = (entry.labels or {}).items()
    return {
        "source": source.name,
        "film_id": entry.study_id,
        "patient_id": entry.patient_id or f"{source.name}/{entry.study_id}",
        "age": entry.age,
        "labels": {
            name: status == "positive" for name, status in statuses if status != "uncertain"
        },
        "boxes": [asdict(box) for box in entry.boxes],
    }
