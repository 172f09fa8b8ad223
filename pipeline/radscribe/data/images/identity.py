"""What the DICOM files of one study say about each other."""

from collections.abc import Iterable, Sequence

from radscribe.data.images.header import Header

REJECTED = "rejected: a rejection note in the study withdraws this image"


def conflict(headers: Sequence[Header]) -> str:
    """What shows that the files are not one person's study, such as "patients", or blank."""
    if len({header.patient for header in headers} - {""}) > 1:
        return "patients"
    names = len({header.patient_name for header in headers} - {""}) > 1
    accessions = len({header.accession.casefold().lstrip("0") for header in headers} - {""}) > 1
    # Under one patient id, a name can be corrected, and one study can serve two orders.
    if all(header.patient for header in headers) and not (names and accessions):
        return ""
    return "patient names" if names else "accession numbers" if accessions else ""


def rejected(headers: Iterable[Header]) -> set[str]:
    """The `instance_uid` of each image that a rejection note withdraws."""
    return {uid for header in headers for uid in header.rejects}
