"""The ledger of `radscribe watch`: a folder of Parquet files, each written once and whole."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa

from radscribe.core import schemas
from radscribe.core.errors import InputError
from radscribe.core.schemas import Row

_TEXT = pa.string()
_TEXTS = pa.list_(_TEXT)

LEDGER = pa.schema(
    {
        "time": pa.timestamp("us"),  # when the row was written, in UTC
        "orthanc_id": _TEXT,  # Orthanc's id of the study
        "images_hash": _TEXT,  # of the ids of the study's radiographs, so a late image changes it
        "study_uid": _TEXT,
        "accession": _TEXT,
        "study_date": pa.date32(),
        "patient_id": _TEXT,  # the pseudonym that ingest gives the same patient
        "age": pa.float32(),
        "sex": _TEXT,
        "projection": _TEXT,
        "scanner": _TEXT,
        "site": _TEXT,
        "model_id": _TEXT,
        "synthetic": pa.bool_(),
        "report": _TEXT,
        "reason": _TEXT,  # why there is no report
        "warnings": _TEXTS,  # of the input check
        "findings": _TEXTS,  # those that the report states
        "ruled_out": _TEXTS,
        "not_ruled_out": _TEXTS,
        "probabilities": pa.map_(_TEXT, pa.float32()),
        "confidence": pa.float64(),
        "medclip_score": pa.float64(),
    },
    metadata=schemas.STUDIES.metadata,
)


def append(folder: Path, rows: Sequence[Row]) -> None:
    """Add one file. Earlier files never change, so a query can run while the ledger grows."""
    time = datetime.now(UTC).replace(tzinfo=None)
    path = folder / f"{time:%Y%m%dT%H%M%S%f}.parquet"
    schemas.write(path, (row | {"time": time} for row in rows), LEDGER)


def read_ledger(folder: Path, columns: list[str] = LEDGER.names) -> list[Row]:
    """The latest row of each study. `columns` must have `orthanc_id`."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such ledger folder")
    latest: dict[str, Row] = {}
    for path in sorted(folder.glob("[!.]*.parquet")):
        try:
            table = schemas.read_arrow(path, columns).select(columns)
        except (pa.ArrowException, OSError, KeyError):
            raise InputError(f"{path} is damaged, or is not a file of a ledger") from None
        latest |= {row["orthanc_id"]: row for row in table.to_pylist(maps_as_pydicts="strict")}
    return list(latest.values())
