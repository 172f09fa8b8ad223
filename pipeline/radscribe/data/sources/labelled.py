"""Films that have labels and no reports, for pretraining."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, replace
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
from radscribe.data.sources.ingest import (
    Listing,
    map_in_threads,
    stop_if_too_many_lost,
    table_writer,
)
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


def survey_labelled(pretrain_on: list[str], params: SourceParams) -> list[dict[str, Any]]:
    """A summary of the sets' files. The code or a checksum fixes what the built-in sets hold."""
    return [
        {"name": name} if name in (PHANTOM, CHESTMNIST) else survey.summary(_source(name, params))
        for name in pretrain_on
    ]


def ingest_labelled(pretrain_on: list[str], size: int, params: SourceParams, cache: Path) -> None:
    """Write the films to pretrain on, their image store, and the rows that are left out."""
    images = ImageCache(cache / "pretraining", size, hash_contents=params.hash_contents)
    with (
        row_writer(artifacts.PRETRAINING_IMAGES, (size, size), np.uint8) as add_image,
        table_writer(artifacts.PRETRAINING_FILMS, schemas.PRETRAINING_FILMS) as add_film,
        table_writer(artifacts.PRETRAINING_REJECTS, schemas.REJECTS) as add_reject,
    ):
        for name in pretrain_on:
            if name == CHESTMNIST:
                name = str(chestmnist.fetch(size, cache.parent / artifacts.DOWNLOADS, params))
            source = _source(name, params)
            listing, positives = Listing(source, []), Counter[str]()
            films = map_in_threads(lambda film: _decode(*film, size, images), _films(source))
            for entry, pixels in films:
                listing.studies.append(Study([entry]))
                if pixels is not None:
                    add_image(pixels)
                    add_film(row := _row(source, entry))
                    positives.update(label for label, found in row["labels"].items() if found)
            for reject in listing.rejects():
                add_reject(reject)
            stop_if_too_many_lost([listing])
            counts = ", ".join(f"{label} {count}" for label, count in positives.most_common())
            say(f"{source.name}: {listing.kept} of {listing.rows} films kept; {counts}")
    images.prune()


def _source(name: str, params: SourceParams) -> Source:
    # The site's headings and folders describe its own data, and must not change pretraining.
    params = SourceParams(**params.model_dump(exclude={"columns", "images_root", "reports_root"}))
    if name == PHANTOM:
        return Source(name, name, Path(name), None, params)
    path = catalogue.existing(name, "a labelled set")
    if path.suffix.lower() == ".npz":
        return Source(path.stem, CHESTMNIST, path, None, params)
    source = catalogue.recognise(path, "auto", params)
    if source.layout not in _READERS:
        raise InputError(
            f"{path} has no labels that can be read. Give NIH ChestX-ray14, CheXpert, RSNA, or a "
            "table with a column of image paths and a column for each finding"
        )
    return replace(source, name=catalogue.name_of(path))


def _films(source: Source) -> Iterator[_Film]:
    """Each entry, with its grey values if it has no file of its own."""
    if source.layout == PHANTOM:
        return map(make_labelled, track(range(LABELLED_FILMS), "Drawing labelled phantoms"))
    if source.layout == CHESTMNIST:
        return chestmnist.read(source.root)
    return ((entry, None) for entry in track(_entries(source), f"Decoding {source.name}"))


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


def _decode(entry: Entry, values: Pixels | None, size: int, cache: ImageCache) -> _Film:
    """The entry and its pixels, which are None where the entry says why it is not used."""
    if entry.reason:
        return entry, None
    try:
        if values is not None:
            return entry, scaled(Path(entry.item), values, size)
        assert entry.path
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


def _row(source: Source, entry: Entry) -> schemas.Row:
    known = {name: one for name, one in (entry.labels or {}).items() if one != "uncertain"}
    return {
        "source": source.name,
        "film_id": entry.study_id,
        "patient_id": entry.patient_id or f"{source.name}/{entry.study_id}",
        "age": entry.age,
        "labels": {name: status == "positive" for name, status in known.items()},
        "boxes": [asdict(box) for box in entry.boxes],
    }
