"""A quick summary of the source files, which changes only when they do."""

import hashlib
import os
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from radscribe.core.params.data import DataParams
from radscribe.data.images.cache import file_version
from radscribe.data.images.files import walk
from radscribe.data.sources.entry import Source


def survey(data: DataParams) -> dict[str, Any]:
    """Check that the paths exist, and fetch Open-i if it is needed. No image is decoded."""
    found: dict[str, Any] = {"sources": _sources(data)}
    if data.source.frozen_test is not None:
        from radscribe.data.splits.frozen_test import read_study_ids

        study_ids = "\n".join(sorted(read_study_ids(data.source.frozen_test)))
        found["frozen_test_sha256"] = hashlib.sha256(study_ids.encode()).hexdigest()
    return found


def _sources(data: DataParams) -> list[dict[str, Any]]:
    if data.dataset == "phantom" and not data.pools:
        return []
    # Imported here so that the default run, which has nothing to list, pays nothing for them.
    from radscribe.data.sources import catalogue, table

    summaries = []
    for source in catalogue.find_sources(data):
        if data.dataset == "phantom" and not source.is_pool:
            continue  # The phantom stage writes it, so DVC already tracks it.
        summaries.append(
            summary(source, table.files(source) if source.layout == "table" else files(source))
        )
    return summaries


def files(source: Source) -> Iterable[Path]:
    if source.layout == "folder" and source.index:
        return [source.index]
    given = filter(None, (source.params.images_root, source.params.reports_root))
    places = [source.root, *(Path(place).expanduser() for place in given)]
    return chain.from_iterable(walk(place) if place.is_dir() else [place] for place in places)


def summary(source: Source, files: Iterable[Path]) -> dict[str, Any]:
    digest, count, size = hashlib.sha256(), 0, 0
    for path in files:
        try:
            version = file_version(path, source.params.hash_contents)
            size += path.stat().st_size
        except OSError:  # Ingest lists a broken link or a missing report as a reject.
            continue
        digest.update(os.fsencode(f"{path}\0{version}\0"))
        count += 1
    about = {"name": source.name, "layout": source.layout, "root": str(source.root)}
    return about | {"files": count, "bytes": size, "listing_sha256": digest.hexdigest()}
