"""Which studies are one patient's, where a sheet and the DICOM headers each give an id."""

from collections import Counter
from collections.abc import Iterable

from scipy.cluster.hierarchy import DisjointSet

from radscribe.data.images.attributes import pseudonym
from radscribe.data.sources.entry import Entry

CONTRADICTED = "conflict: the row's patient id is not the DICOM header's, as the other rows' are"

_MIN_STUDIES = 10


def reconciled(entries: list[Entry]) -> list[Entry]:
    """Drop an id that only stands in for one, and fault the rows whose two ids ought to agree."""
    both = [entry for entry in entries if entry.patient_id and entry.other_patient_id]
    ids = {entry.study_id: _ids(entry) for entry in both}
    counts = Counter(patient for pair in ids.values() for patient in set(pair))
    # An anonymiser may write one id, such as ANONYMOUS, into every file.
    placeholders = {name for name, n in counts.items() if n >= _MIN_STUDIES and 2 * n > len(ids)}
    mostly_agree = 2 * sum(first == second for first, second in ids.values()) > len(ids)
    for entry in both:
        first, second = _ids(entry)
        if first in placeholders:
            entry.patient_id = entry.other_patient_id
        if first in placeholders or second in placeholders:
            entry.other_patient_id = ""
        elif mostly_agree and first != second:
            entry.fault = entry.fault or CONTRADICTED
    return entries


def link(entries: Iterable[Entry]) -> dict[str, str]:
    """Map the pseudonym of every linked id to its patient's earliest id, which new rows keep."""
    both = [e for e in entries if e.patient_id and e.other_patient_id and e.fault != CONTRADICTED]
    patients = DisjointSet(patient for entry in both for patient in _ids(entry))
    for entry in both:
        patients.merge(*_ids(entry))
    earliest = {patients[pseudonym(e.patient_id)]: e.patient_id for e in reversed(both)}
    return {patient: earliest[patients[patient]] for patient in patients}


def _ids(entry: Entry) -> tuple[str, str]:
    return pseudonym(entry.patient_id), pseudonym(entry.other_patient_id)
