"""DuckDB over a workspace's Parquet files. No view shows the reports outside the label budget."""

import glob
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import chain, islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import yaml

from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError

_ANY_ROUND = artifacts.Round(0).folder.with_name("*")

_VIEWS = {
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
_OF_RUN = {"params": Path("params.yaml"), "metrics": artifacts.METRICS, "audit": artifacts.AUDIT}

FILES = (*_VIEWS.values(), *_OF_RUN.values(), artifacts.TEST)
"""The patterns of every file that a view reads."""

Relation = duckdb.DuckDBPyRelation


def connect(workspace: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database with a view of each table that the pipeline has written so far."""
    db = _database()
    for name, relation in _relations(db, workspace, str(workspace.resolve())).items():
        relation.create_view(name)
    return db


def connect_experiments(folders: Mapping[str, Path]) -> duckdb.DuckDBPyConnection:
    """The same views over several runs, with the name of each in the column `experiment`."""
    db, parts = _database(), defaultdict(list)
    for experiment, folder in folders.items():
        named = duckdb.ConstantExpression(experiment).alias("experiment")
        for name, relation in _relations(db, folder, f"experiment {experiment}").items():
            parts[name].append(relation.select(named, duckdb.StarExpression()))
    for name, relations in parts.items():
        reduce(Relation.union, _with_same_columns(relations)).create_view(name)
    return db


def views(db: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
    """Each view's columns."""
    return {name: db.view(name).columns for (name,) in db.sql("SHOW TABLES").fetchall()}


def rows(result: Relation) -> Iterator[tuple[Any, ...]]:
    """The rows, a batch in memory at a time. The query starts now, so its mistakes show at once."""
    stream = result.iter_rows()
    return chain(list(islice(stream, 1)), stream)


def _database() -> duckdb.DuckDBPyConnection:
    # A workspace holds patient data, so a query must not start a download by itself.
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    return db


def _relations(db: duckdb.DuckDBPyConnection, folder: Path, title: str) -> dict[str, Relation]:
    files = {name: sorted(folder.glob(path.as_posix())) for name, path in _VIEWS.items()}
    tables = {name: _read(db, paths) for name, paths in files.items() if paths}
    if not tables:
        raise InputError(f"{title} holds no run: run `dvc repro` there, or name another")
    if "scored" in tables and "selected" in tables:
        kept = tables["selected"].select("round, study_id, beam, true AS kept, weight")
        pairs = tables["scored"].join(kept, "round, study_id, beam", how="left")
        tables["pairs"] = pairs.select("* REPLACE (kept IS NOT NULL AS kept)")
    if "predictions" in tables and (folder / artifacts.TEST).is_file():
        references = _read(db, [folder / artifacts.TEST]).select("study_id, report AS reference")
        tables["predictions"] = tables["predictions"].join(references, "study_id", how="left")
    return tables | {"runs": _run(db, folder)}


def _run(db: duckdb.DuckDBPyConnection, folder: Path) -> Relation:
    """One row, with each file of params or figures as JSON."""
    texts = {}
    for name, path in _OF_RUN.items():
        text = (folder / path).read_text("utf-8") if (folder / path).is_file() else "null"
        try:
            texts[name] = [
                json.dumps(yaml.safe_load(text), default=str) if name == "params" else text
            ]
        except yaml.YAMLError as error:
            raise InputError(f"{folder / path} is not valid YAML: {error}") from None
    return db.from_arrow(pa.table(texts)).select("COLUMNS(*)::JSON")


def _with_same_columns(relations: list[Relation]) -> list[Relation]:
    """Experiments of different releases differ in their columns, and null fills the gaps."""
    columns = dict.fromkeys(column for one in relations for column in one.columns)
    return [
        one.select(", ".join(f'"{c}"' if c in one.columns else f'NULL AS "{c}"' for c in columns))
        for one in relations
    ]


def _read(db: duckdb.DuckDBPyConnection, files: list[Path]) -> Relation:
    for file in files:
        try:
            schemas.open_table(file).close()  # This refuses a newer format.
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"{file} is damaged; `dvc repro` writes it again ({error})") from None
    patterns = [glob.escape(str(file)) for file in files]
    return db.read_parquet(patterns, union_by_name=True, hive_partitioning=False)
