"""Writes ledger files as releases without keyed ids did."""

import pyarrow as pa

from radscribe.core import schemas

_TEXT = pa.string()
_SCHEMA = pa.schema(
    {
        "time": pa.timestamp("us"),
        **dict.fromkeys(("orthanc_id", "images_hash", "study_uid", "accession"), _TEXT),
        "study_date": pa.date32(),
        "patient_id": _TEXT,
        "age": pa.float32(),
        **dict.fromkeys(("sex", "projection", "scanner", "site", "model_id"), _TEXT),
        "synthetic": pa.bool_(),
        **dict.fromkeys(("report", "reason"), _TEXT),
        **dict.fromkeys(("warnings", "findings", "ruled_out", "not_ruled_out"), pa.list_(_TEXT)),
        "probabilities": pa.map_(_TEXT, pa.float32()),
        **dict.fromkeys(("confidence", "medclip_score"), pa.float64()),
    },
    metadata={"radscribe_format": "1"},
)


def write_old_file(folder, time, rows):
    path = folder / f"{time:%Y%m%dT%H%M%S%f}.parquet"
    schemas.write(path, (row | {"time": time} for row in rows), _SCHEMA)
    return path
