"""A hospital's export: a sheet of reports joined to a DICOM tree by accession or study UID."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from radscribe.core.progress import track
from radscribe.data.images import identity
from radscribe.data.images.acquisition import merged
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.files import find_images, is_dicom
from radscribe.data.images.header import Header
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry, Source


def join(source: Source, rows: Iterable[tuple[Entry, dict[str, str]]]) -> Iterator[Entry]:
    """Yield an entry for each matched file, each unmatched row and each unmatched file."""
    headers: dict[Path, Header] = {}
    by_uid, by_accession = defaultdict(list), defaultdict(list)
    for path in track(find_images(source.images_root), "Reading DICOM headers"):
        entry = Entry(str(path), str(path))
        if not is_dicom(path):
            yield replace(entry, excluded="unmatched: not a DICOM file")
        elif header := header_of(entry, path):
            headers[path] = header
            by_uid[header.study_uid].append(path)
            by_accession[normalized(header.accession)].append(path)
        else:
            yield entry

    unmatched = set(headers)
    for entry, cells in rows:
        uid, accession = cells.get("study_uid", ""), cells.get("accession", "")
        paths = by_uid.get(uid, []) if uid else []
        if accession and not paths:
            alike = by_accession.get(normalized(accession), [])
            paths = [path for path in alike if headers[path].accession == accession] or alike
            if len({headers[path].accession for path in paths}) > 1:
                entry.fault = "ambiguous: several accession numbers differ only in zeros or case"
        if not paths:
            entry.fault = entry.fault or "unmatched: no DICOM file has this accession or study UID"
            yield entry
            continue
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
    differing, withdrawn = identity.conflict(headers), identity.rejected(headers)
    for entry, header in files:
        _apply_header(entry, header)
        if header.instance_uid in withdrawn:
            entry.excluded = identity.REJECTED
        if differing and not entry.fault:
            entry.fault = f"conflict: the study's DICOM files have different {differing}"


def _apply_header(entry: Entry, header: Header) -> None:
    """Fill in what the header knows. A sheet's row describes a study, and not one file's view."""
    entry.view = header.view
    if header.patient:
        entry.patient_id, entry.other_patient_id = header.patient, entry.patient_id
    taken = merged([entry.acquisition, header.acquisition])
    entry.acquisition = replace(
        taken,
        projection=header.acquisition.projection or taken.projection,
        accession=header.accession or taken.accession,  # The sheet may have lost leading zeros.
    )
    entry.excluded = entry.excluded or header.not_a_chest_film


def header_of(entry: Entry, path: Path) -> Header | None:
    """The file's header. If it cannot be read, set `entry.fault` and return None."""
    from radscribe.data.images.dicom import read_header  # It is slow to import.

    try:
        return read_header(path)
    except UnusableImage as error:
        entry.fault = error.reason
        return None


def normalized(accession: str) -> str:
    """Ignore case and leading zeros, since Excel drops the leading zeros of a number."""
    return accession.casefold().lstrip("0") or accession
