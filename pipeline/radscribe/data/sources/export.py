"""A hospital's export: a sheet of reports joined to a DICOM tree by accession or study UID."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from radscribe.core.progress import track
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.files import find_images, is_dicom
from radscribe.data.images.header import REJECTED, Header, conflict, withdrawn
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry, Source

T = TypeVar("T")


class StudyIndex(Generic[T]):
    """Finds what a sheet's row names, by its study UID or else by its accession number."""

    def __init__(self) -> None:
        self._items: dict[tuple[str, str], list[T]] = defaultdict(list)

    def add(self, item: T, study_uid: str | None, accession: str | None) -> None:
        for key in _keys(study_uid, accession):
            self._items[key].append(item)

    def find(self, cells: Mapping[str, str]) -> list[T]:
        keys = _keys(cells.get("study_uid"), cells.get("accession"))
        return next(filter(None, map(self._items.get, keys)), [])


def _keys(study_uid: str | None, accession: str | None) -> list[tuple[str, str]]:
    """The surest comes first. The last ignores case, and the leading zeros that Excel drops."""
    plain = accession and (accession.casefold().lstrip("0") or accession)
    keys = {"study UID": study_uid, "accession": accession, "plain accession": plain}
    return [(kind, value) for kind, value in keys.items() if value]


def join(source: Source, rows: Iterable[tuple[Entry, dict[str, str]]]) -> Iterator[Entry]:
    """Yield an entry for each matched file, each unmatched row and each unmatched file."""
    headers, index = {}, StudyIndex[Path]()
    for path in track(find_images(source.images_root), "Reading DICOM headers"):
        entry = Entry(str(path), str(path))
        if not is_dicom(path):
            yield replace(entry, excluded="unmatched: not a DICOM file")
        elif header := header_of(entry, path):
            headers[path] = header
            index.add(path, header.study_uid, header.accession)
        else:
            yield entry

    unmatched = set(headers)
    for entry, cells in rows:
        if not (paths := index.find(cells)):
            entry.fault = entry.fault or "unmatched: no DICOM file has this accession or study UID"
            yield entry
            continue
        is_by_uid = cells.get("study_uid") and cells["study_uid"] == headers[paths[0]].study_uid
        if not is_by_uid and len({headers[path].accession for path in paths}) > 1:
            entry.fault = "ambiguous: several accession numbers differ only in zeros or case"
        cells["names"] += " " + headers[paths[0]].names
        reports.add_own_text(entry, cells)
        files = [replace(entry, item=f"{entry.item}: {path}", path=path) for path in paths]
        apply_headers([(file, headers[path]) for file, path in zip(files, paths, strict=True)])
        unmatched.difference_update(paths)
        yield from files

    for path in filter(unmatched.__contains__, headers):
        entry = Entry(str(path), pseudonym(headers[path].study_uid or str(path)))
        yield replace(entry, excluded="unmatched: no row of the sheet names this DICOM file")


def apply_headers(files: Sequence[tuple[Entry, Header]]) -> None:
    """Fill in the entries of one study from their headers, and check those against each other."""
    headers = [header for _, header in files]
    differing, rejected = conflict(headers), withdrawn(headers)
    for entry, header in files:
        # A sheet's row describes a study and not one file's view, and may have lost leading zeros.
        entry.view, entry.projection = header.view, header.projection or entry.projection
        entry.accession = header.accession or entry.accession
        entry.fill_from(header)
        if header.patient:
            entry.patient_id, entry.other_patient_id = header.patient, entry.patient_id
        entry.excluded = entry.excluded or header.not_a_chest_film
        if header.instance_uid in rejected:
            entry.excluded = REJECTED
        if differing and not entry.fault:
            entry.fault = f"conflict: the study's DICOM files have different {differing}"


def header_of(entry: Entry, path: Path) -> Header | None:
    """The file's header. If it cannot be read, set `entry.fault` and return None."""
    from radscribe.data.images.dicom import read_header  # It is slow to import.

    try:
        return read_header(path)
    except UnusableImage as error:
        entry.fault = error.reason
        return None
