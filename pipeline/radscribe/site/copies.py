"""Tells which of Orthanc's studies are one exam.

Orthanc corrects a study by copying it under a new id, and may or may not keep the original.
"""

import hashlib
from collections.abc import Mapping

from radscribe.api.images import InputImage
from radscribe.core.schemas import Row
from radscribe.site.ledger import keyer
from radscribe.site.orthanc import Orthanc, Study


def film_hash(image: InputImage) -> str | None:
    pixels = image.header and image.dataset().get("PixelData")
    return hashlib.sha256(pixels).hexdigest()[:16] if pixels else None


def earlier_copies(
    orthanc: Orthanc, study: Study, row: Row, images: list[InputImage], rows: Mapping[str, Row]
) -> list[str] | None:
    """The ids of the `rows` that the study's `row` replaces, or None if one of them replaces it."""
    keyed, films = keyer(), set(filter(None, map(film_hash, images)))
    source = keyed(study.record.get("ModifiedFrom", ""))
    related = {
        key: other
        for key, other in rows.items()
        if key != row["orthanc_id"]
        if key == source or other["film_hash"] in films or other["study_uid"] == row["study_uid"]
    }
    if related and "AnonymizedFrom" in study.record:  # It could never be joined to a report.
        return None
    ids = orthanc.studies() if related else []
    held, copies = {keyed(study_id): study_id for study_id in ids}, []
    for key, other in related.items():
        if twin := key in held and orthanc.study(held[key]):
            # A faulty scanner can repeat a UID, and a test film can be sent as many studies.
            is_linked = "ModifiedFrom" in study.record | twin.record or any(
                other[name] and other[name] == row[name] for name in ("study_uid", "accession")
            )
            # An archive that compresses a film changes its hash, but keeps its UID.
            shares_film = other["film_hash"] in {*films, None} or _uids(study) & _uids(twin)
            if not (is_linked and shares_film):
                continue
            this, that = ((orthanc.arrival(s), ids.index(s.record["ID"])) for s in (study, twin))
            if this < that:
                return None
        copies.append(key)
    return copies


def _uids(study: Study) -> set[str]:
    return {instance["MainDicomTags"]["SOPInstanceUID"] for instance in study.instances}
