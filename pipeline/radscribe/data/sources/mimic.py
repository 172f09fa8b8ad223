"""MIMIC-CXR and MIMIC-CXR-JPG (Johnson et al. 2019; PhysioNet, for credentialed users only).

Written from the publisher's description and tested on invented files, never on the real ones.
"""

import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from importlib.resources.abc import Traversable
from itertools import groupby
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.progress import track, warn
from radscribe.core.tables import Table, read_table
from radscribe.data.images.acquisition import Acquisition, parse_projection
from radscribe.data.images.attributes import UNKNOWN, parse_view
from radscribe.data.images.files import SUFFIXES, walk
from radscribe.data.sources import reports
from radscribe.data.sources.entry import POOL, SPLIT_NAMES, Entry, Source
from radscribe.data.sources.finder import MISSING

REPORTS_ARCHIVE = "mimic-cxr-reports.zip"

_FOLDERS = re.compile(r"p(\d+)/s(\d+)")
_REPORT_NAME = re.compile(r"s\d+\.txt")


def read(source: Source) -> Iterator[Entry]:
    views = _view_names(source)
    with _report_files(source) as files:
        images = track(list(_images(source)), "Reading MIMIC-CXR")
        for study_id, entries in groupby(images, lambda entry: entry.study_id):
            study, name = Entry("", study_id), f"s{study_id}.txt"
            if not source.is_pool:
                text = reports.read_file(study, files.get(name, source.root / name))
                reports.add_sections(study, reports.sections_of(text))
            for entry in entries:
                view = views.get(entry.path.stem, "") if entry.path else ""
                yield replace(
                    entry,
                    view=parse_view(view),
                    acquisition=Acquisition(parse_projection(view)),
                    findings=study.findings,
                    impression=study.impression,
                    indication=study.indication,
                    fault=entry.fault or study.fault,
                )


def _view_names(source: Source) -> dict[str, str]:
    """Each image's ViewPosition, or the meaning of its view code where that names no view."""
    metadata = _publishers_table(source, "metadata", "dicom_id", "view_position")
    return {
        row["dicom_id"]: row["view_position"]
        if parse_view(row["view_position"]) != UNKNOWN
        else row.get("view_code_sequence_code_meaning", "")
        for row in (metadata.rows if metadata else [])
    }


def _publishers_table(source: Source, kind: str, *needed: str) -> Table | None:
    if path := min(source.root.glob(f"mimic-cxr-*-{kind}.csv*"), default=None):
        return read_table(path, require=needed)
    warn(f"{source.root} has no mimic-cxr-2.0.0-{kind}.csv.gz, so its {kind} is not used")
    return None


def _images(source: Source) -> Iterator[Entry]:
    on_disk = {}
    for path in walk(source.images_root):
        folders = _FOLDERS.fullmatch("/".join(path.parts[-3:-1]))
        if folders and path.suffix.lower() in SUFFIXES:
            on_disk[path.stem] = Entry(str(path), folders[2], path, patient_id=folders[1])
    table = _publishers_table(source, "split", "dicom_id", "study_id", "subject_id", "split")
    unlisted = dict(on_disk)
    for where, row in table.located() if table else ():
        if not (split := SPLIT_NAMES.get(row["split"].lower())):
            raise InputError(f"{where}: the split {row['split']!r} is not known")
        found = on_disk.get(row["dicom_id"])
        unlisted.pop(row["dicom_id"], None)
        yield Entry(
            f"{where}: {row['dicom_id']}",
            row["study_id"],
            found.path if found else None,
            patient_id=row["subject_id"],
            split=split,
            fault="" if found else MISSING,
        )
    for entry in unlisted.values():
        yield replace(entry, split=POOL if table else None)


@contextmanager
def _report_files(source: Source) -> Iterator[Mapping[str, Traversable]]:
    """The reports by file name, loose or in their zip file. A pool needs none."""
    place = Path(source.params.reports_root or source.root).expanduser()
    listed = walk(place) if place.is_dir() and not source.is_pool else ()
    loose = {path.name: path for path in listed if _REPORT_NAME.fullmatch(path.name)}
    if loose or source.is_pool:
        yield loose
        return
    archive = place / REPORTS_ARCHIVE if place.is_dir() else place
    if not archive.is_file():
        raise InputError(
            f"{place} has no MIMIC-CXR reports: put {REPORTS_ARCHIVE} there, or set "
            "source.reports_root to that file or to the folder it unpacks to"
        )
    try:
        with zipfile.ZipFile(archive) as packed:
            yield {Path(name).name: zipfile.Path(packed, name) for name in packed.namelist()}
    except (zipfile.BadZipFile, zlib.error):
        raise InputError(f"{archive} is cut short or is not a zip file: fetch it again") from None
