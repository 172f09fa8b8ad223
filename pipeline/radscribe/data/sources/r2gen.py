"""R2Gen's annotation.json (Chen et al. 2020), for IU X-Ray or MIMIC-CXR, with its images/ folder.

It holds the findings alone, and no views. The licence is that of the data set it describes.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from radscribe.core.errors import InputError, as_input_error
from radscribe.core.tables import decode, plain_id
from radscribe.data.sources.entry import SPLIT_NAMES, Entry, Source
from radscribe.data.sources.finder import ImageFinder


def annotations(path: Path) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Yield each entry's split, its place in the file, and the entry."""
    if not path.is_file():
        raise InputError(f"{path} is missing")
    with as_input_error(f"{path} is not JSON", ValueError, RecursionError):
        groups = json.loads(decode(path.read_bytes(), path))
    if not isinstance(groups, dict) or not isinstance(groups.get("train"), list):
        raise InputError(
            f"{path} is not R2Gen's annotation file, which has the lists train, val and test. "
            "For a table of your own, write one object a line and name it .jsonl"
        )
    for key, entries in groups.items():
        if key.lower() not in SPLIT_NAMES or not isinstance(entries, list):
            raise InputError(f"{path}: {key!r} is not one of the lists train, val and test")
        for number, entry in enumerate(entries, 1):
            where = f"{path.name}, {key} entry {number}"
            if not isinstance(entry, dict) or "id" not in entry:
                raise InputError(f"{where} has no id")
            yield SPLIT_NAMES[key.lower()], where, entry


def read(source: Source) -> Iterator[Entry]:
    finder = ImageFinder(source.images_root, "images")
    for split, where, entry in annotations(source.index or source.root / "annotation.json"):
        paths = entry.get("image_path") or ""
        for path in map(str, paths if isinstance(paths, list) else [paths]):
            image = Entry(
                f"{where}: {path}",
                plain_id(str(entry.get("study_id", entry["id"]))),
                patient_id=plain_id(str(entry.get("subject_id", ""))),
                split=split,
                findings=str(entry.get("report") or ""),
            )
            yield finder.assign_path(image, path)
