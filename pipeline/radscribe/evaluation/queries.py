"""DuckDB over a workspace's Parquet files. No view shows the reports outside the label budget."""

import glob
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb

from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError

_ANY_ROUND = artifacts.Round(0).folder.with_name("*")

VIEWS = {
    "studies": artifacts.STUDIES,
    "rejects": artifacts.REJECTS,
    "screened_out": artifacts.SCREENED_OUT,
    "labels": artifacts.LABELS,
    "mentions": artifacts.MENTIONS,
    "scored": _ANY_ROUND / artifacts.Round(0).scored.name,
    "selected": _ANY_ROUND / artifacts.Round(0).selected.name,
    "rounds": artifacts.ROUNDS,
    "predictions": artifacts.TEST_PREDICTIONS,
    "outcomes": artifacts.TEST_OUTCOMES,
}

_PAIRS = """
    SELECT scored.*, selected.study_id IS NOT NULL AS kept, selected.weight
    FROM scored LEFT JOIN selected USING (round, study_id, beam)
"""


def connect(workspace: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database with a view of each table that the pipeline has written so far."""
    # A workspace holds patient data, so a query must not start a download by itself.
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    tables = {name: sorted(workspace.glob(path.as_posix())) for name, path in VIEWS.items()}
    if not any(tables.values()):
        raise InputError(
            f"{workspace.resolve()} holds no run: run `dvc repro` there, or name another workspace"
        )
    for name, files in tables.items():
        if files:
            _read(db, files).create_view(name)
    if tables["scored"] and tables["selected"]:
        db.sql(_PAIRS).create_view("pairs")
    if tables["predictions"] and (workspace / artifacts.TEST).is_file():
        drafts = _read(db, tables["predictions"])
        references = _read(db, [workspace / artifacts.TEST]).select("study_id, report AS reference")
        drafts.join(references, "study_id", how="left").create_view("predictions")
    return db


def views(db: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
    """Each view's columns."""
    return {name: db.view(name).columns for (name,) in db.sql("SHOW TABLES").fetchall()}


def rows(result: duckdb.DuckDBPyRelation) -> Iterator[tuple[Any, ...]]:
    """The rows, a batch in memory at a time. The query starts now, so its mistakes show at once."""
    stream = result.iter_rows()
    return chain(list(islice(stream, 1)), stream)


def _read(db: duckdb.DuckDBPyConnection, files: list[Path]) -> duckdb.DuckDBPyRelation:
    for file in files:
        try:
            schemas.open_table(file).close()  # This refuses a newer format.
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{file} is damaged; `dvc repro` writes it again ({error})") from None
    patterns = [glob.escape(str(file)) for file in files]
    return db.read_parquet(patterns, union_by_name=True, hive_partitioning=False)
