"""Rows of a ledger from before ids were keyed, which have no `key_id`."""

import hashlib
import re
from collections.abc import Callable, Iterable

from radscribe.core.schemas import Row

# Orthanc's ids are plain hashes of the patient id and UIDs, and messages named images by them.
_ORTHANC_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{8}){4}")


def upgraded(row: Row, keyed: Callable[[str], str]) -> Row:
    hashes = {name: row[name] and keyed(row[name]) for name in ("orthanc_id", "patient_id")}
    texts = {
        "reason": row["reason"] and _ORTHANC_ID.sub("an image", row["reason"]),
        "warnings": row["warnings"] and [_ORTHANC_ID.sub("an image", w) for w in row["warnings"]],
    }
    return row | hashes | texts | {"images_hash": keyed(row["images_hash"] or "")}


def still_stands(
    row: Row, study: Row, instance_ids: Iterable[str], keyed: Callable[[str], str]
) -> bool:
    """Whether this is such a row, and cannot have missed a correction of Orthanc's `study`.

    Its hash was of the instances' ids alone. A row without a report may be of another body part.
    """
    old_hash = hashlib.sha256(" ".join(instance_ids).encode()).hexdigest()[:16]
    if row["images_hash"] != keyed(old_hash) or row["reason"] or "ModifiedFrom" in study:
        return False
    return bool(study["LastUpdate"] <= f"{row['time']:%Y%m%dT%H%M%S}")
