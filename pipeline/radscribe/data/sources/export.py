"""A hospital's export: a sheet of reports joined to a DICOM tree by accession or study UID."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from radscribe.core.progress import track
from radscribe.data.images.acquisition import merged
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.files import find_images, is_dicom
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry, Source

if TYPE_CHECKING:
    from radscribe.data.images.dicom import Header

ROUNDED = "a spreadsheet rounded the id, as in 1.2E+15: export that column as text"
_SCIENTIFIC = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


def is_rounded(identifier: str) -> bool:
    return bool(_SCIENTIFIC.fullmatch(identifier))


def join(source: Source, rows: Iterable[tuple[Entry, dict[str, str]]]) -> Iterator[Entry]:
    """Yield an entry for each matched file, each unmatched row and each unmatched file."""
    from radscribe.data.images.dicom import read_header

    headers: dict[Path, Header] = {}
    by_key: dict[tuple[str, str], list[Path]] = defaultdict(list)
    for path in track(find_images(source.images_root), "Reading DICOM headers"):
        entry = Entry(str(path), str(path))
        if not is_dicom(path):
            yield replace(entry, excluded="unmatched: not a DICOM file")
            continue
        try:
            header = headers[path] = read_header(path)
        except UnusableImage as error:
            yield replace(entry, fault=error.reason)
            continue
        by_key["study_uid", header.study_uid].append(path)
        by_key["accession", _normalized(header.accession)].append(path)

    unmatched = dict(headers)
    for entry, cells in rows:
        uid, accession = cells.get("study_uid", ""), cells.get("accession", "")
        paths = by_key.get(("study_uid", uid), []) if uid else []
        if accession and not paths:
            alike = by_key.get(("accession", _normalized(accession)), [])
            paths = [path for path in alike if headers[path].accession == accession] or alike
            if len({headers[path].accession for path in paths}) > 1:
                entry.fault = "ambiguous: several accession numbers differ only in zeros or case"
        if len({headers[path].patient for path in paths} - {""}) > 1:
            entry.fault = entry.fault or "conflict: the study's DICOM files are of several patients"
        if not paths:
            entry.fault = entry.fault or "unmatched: no DICOM file has this accession or study UID"
            yield entry
            continue
        cells["names"] += " " + headers[paths[0]].names
        reports.add_own_text(entry, cells)
        for path in paths:
            unmatched.pop(path, None)
            yield apply_header(replace(entry, item=f"{entry.item}: {path}"), path, headers[path])

    for path, header in unmatched.items():
        entry = Entry(str(path), pseudonym(header.study_uid or str(path)))
        yield replace(entry, excluded="unmatched: no row of the sheet names this DICOM file")


def apply_header(entry: Entry, path: Path, header: "Header") -> Entry:
    """Fill in what the header knows. A sheet's row describes a study, and not one file's view."""
    entry.path, entry.view = path, header.view
    entry.patient_id = header.patient or entry.patient_id
    taken = merged([entry.acquisition, header.acquisition])
    entry.acquisition = replace(
        taken,
        projection=header.acquisition.projection or taken.projection,
        accession=header.accession or taken.accession,  # The sheet may have lost leading zeros.
    )
    entry.excluded = entry.excluded or header.not_a_chest_film
    return entry


def _normalized(accession: str) -> str:
    """Ignore case and leading zeros, since Excel drops the leading zeros of a number."""
    return accession.casefold().lstrip("0") or accession
