"""The ledger of `radscribe watch`: a folder of Parquet files that can be queried as it grows."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from radscribe.core import schemas
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write, writing
from radscribe.core.outputs import check_folder
from radscribe.core.progress import warn
from radscribe.core.schemas import Row
from radscribe.evaluation.training_record import key_path, keyed_pseudonym, site_key
from radscribe.migration.ledger import upgraded

_ROWS_PER_FILE = 200
_TEXT = pa.string()
_TEXTS = pa.list_(_TEXT)

LEDGER = pa.schema(
    {
        "time": pa.timestamp("us"),  # when the row was written, in UTC
        "orthanc_id": _TEXT,  # Orthanc's id of the study, keyed: it is a hash of the patient id
        "images_hash": _TEXT,  # of the files that Orthanc held, so any correction changes it
        "study_uid": _TEXT,
        "accession": _TEXT,
        "study_date": pa.date32(),
        "patient_id": _TEXT,  # a keyed pseudonym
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
        "impression": _TEXT,
        "sentences": pa.list_(pa.struct(dict.fromkeys(("text", "section", "basis"), _TEXT))),
        "check": pa.map_(_TEXT, pa.float32()),
        "priority": pa.float64(),
        "read": pa.map_(_TEXT, pa.bool_()),
        "film_hash": _TEXT,  # of the pixels that were read, which a corrected copy shares
        "key_id": _TEXT,  # tells site keys apart
    },
    metadata=schemas.STUDIES.metadata,
)


def keyer() -> Callable[[str], str]:
    """Gives the keyed form of an id, under this account's site key."""
    return partial(keyed_pseudonym, site_key())


def key_id() -> str:
    return keyer()("the ledger was written with this key")


def read_ledger(folder: Path) -> list[Row]:
    """The latest row of each study. Those of an earlier release are upgraded in memory."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such ledger folder")
    rows, old_files = _history(folder)
    if old_files:
        warn(f"{folder} holds reversible hashes of patient ids until `radscribe watch` opens it")
    return list({row["orthanc_id"]: row for row in rows}.values())


@contextmanager
def opened_for_writing(folder: Path) -> Iterator[None]:
    """Lock the ledger, remove what a crash left, and upgrade the files of an earlier release."""
    if not ((folder / ".lock").exists() or any(folder.glob("2*T*.parquet"))):
        check_folder(folder, {"*.parquet": b"images_hash"})
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder}: another `radscribe watch` is writing this ledger") from None
    with lock:
        rows, old_files = _history(folder)
        if rows and rows[0]["key_id"] != key_id():
            raise InputError(
                f"{folder} was written with another site key. Copy that key to {key_path()}, or "
                "start another ledger"
            )
        kept = _files(folder)
        if old_files and rows:  # No file goes until one new file holds every row.
            kept = [_path(folder, rows[0]["time"])]
            _write(kept[0], [pa.Table.from_pylist(rows, LEDGER)])
        for path in [*folder.glob(".*.parquet*.partial"), *folder.glob("[!.]*.parquet")]:
            if path not in kept:
                path.unlink()
        del rows
        yield


def append(folder: Path, rows: Iterable[Row]) -> None:
    """Add rows to the last file, as a row group of their own.

    The earlier row groups keep their bytes and offsets, so a running query is not disturbed.
    """
    time = datetime.now(UTC).replace(tzinfo=None)
    path, groups = _path(folder, time), []
    for last in _files(folder)[-1:]:
        with schemas.open_table(last) as file:
            if file.metadata.num_rows < _ROWS_PER_FILE:
                path, groups = last, list(map(file.read_row_group, range(file.num_row_groups)))
    stamp = {"time": time, "key_id": key_id()}
    _write(path, [*groups, pa.Table.from_pylist([stamp | row for row in rows], LEDGER)])


def withdraw(folder: Path, orthanc_ids: Collection[str]) -> None:
    """Move all rows of these studies to the subfolder `withdrawn`, so that no query counts them."""
    for path in _files(folder) if orthanc_ids else ():
        if any(row["orthanc_id"] in orthanc_ids for row in schemas.read(path, ["orthanc_id"])):
            rows = schemas.read(path)
            append(folder / "withdrawn", [row for row in rows if row["orthanc_id"] in orthanc_ids])
            kept = [row for row in rows if row["orthanc_id"] not in orthanc_ids]
            _write(path, [pa.Table.from_pylist(kept, LEDGER)])


def _history(folder: Path) -> tuple[list[Row], int]:
    """Every row once, oldest first, and the number of files that an earlier release wrote."""
    rows: dict[tuple[datetime, str], Row] = {}
    old_files = 0
    for path in _files(folder):
        try:
            table = schemas.read_arrow(path)
            stored = table.to_pylist(maps_as_pydicts="strict")
            if "key_id" not in table.column_names:
                old_files, keyed = old_files + 1, keyer()
                blank = dict.fromkeys(LEDGER.names) | {"key_id": key_id()}
                stored = [blank | upgraded(row, keyed) for row in stored]
            rows |= {(row["time"], row["orthanc_id"]): row for row in stored}
        except (pa.ArrowException, OSError, KeyError):
            raise InputError(f"{path} is damaged, or is not a file of a ledger") from None
    if len({row["key_id"] for row in rows.values()}) > 1:
        raise InputError(f"{folder} mixes site keys: use the account that runs `radscribe watch`")
    return sorted(rows.values(), key=lambda row: row["time"]), old_files


def _files(folder: Path) -> list[Path]:
    """A power cut can leave an empty file."""
    return [path for path in sorted(folder.glob("[!.]*.parquet")) if path.stat().st_size]


def _path(folder: Path, time: datetime) -> Path:
    return folder / f"{time:%Y%m%dT%H%M%S%f}.parquet"


def _write(path: Path, row_groups: Iterable[pa.Table]) -> None:
    # In row groups of one row, compression, dictionaries and statistics only cost time and space.
    plain = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        with pq.ParquetWriter(file, LEDGER, **plain) as writer:
            for group in row_groups:
                writer.write_table(group)
        file.flush()
        os.fsync(file.fileno())  # The new file replaces rows that were already safe.
