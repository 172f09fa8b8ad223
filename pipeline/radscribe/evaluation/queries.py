"""DuckDB over a workspace's Parquet files. No view shows the reports outside the label budget."""

import glob
import json
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import duckdb

from radscribe.core import artifacts, params, schemas
from radscribe.core.errors import InputError, as_input_error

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

_PAIRS = """
    SELECT * REPLACE (kept IS NOT NULL AS kept) FROM ({scored})
    LEFT JOIN (SELECT round, study_id, beam, true AS kept, weight FROM ({selected}))
    USING (round, study_id, beam)
"""
_WITH_REFERENCES = """
    FROM ({}) LEFT JOIN (SELECT study_id, report AS reference FROM ({})) USING (study_id)
"""


def connect(workspace: Path) -> duckdb.DuckDBPyConnection:
    """An in-memory database with a view of each table that the pipeline has written so far."""
    return _database(_queries(workspace, str(workspace.resolve())))


def connect_experiments(folders: Mapping[str, Path]) -> duckdb.DuckDBPyConnection:
    """The same views over several runs, with the name of each in the column `experiment`."""
    parts = defaultdict(list)
    for experiment, folder in folders.items():
        for name, query in _queries(folder, f"experiment {experiment}").items():
            parts[name].append(f"SELECT {literal(experiment)} AS experiment, * FROM ({query})")
    # Experiments of different releases differ in their columns, and null fills the gaps.
    return _database({name: " UNION ALL BY NAME ".join(each) for name, each in parts.items()})


def views(db: duckdb.DuckDBPyConnection) -> dict[str, list[str]]:
    """Each view's columns."""
    return {name: db.view(name).columns for (name,) in db.sql("SHOW TABLES").fetchall()}


def records(db: duckdb.DuckDBPyConnection, query: str, *values: object) -> list[schemas.Row]:
    result: list[schemas.Row] = db.sql(query, params=values).to_arrow_table().to_pylist()
    return result


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _database(queries: Mapping[str, str]) -> duckdb.DuckDBPyConnection:
    # A workspace holds patient data, so a query must not start a download by itself.
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    db.execute("SET enable_progress_bar = false")
    for name, query in queries.items():
        db.execute(f"CREATE VIEW {name} AS {query}")
    return db


def _queries(folder: Path, title: str) -> dict[str, str]:
    files = {name: sorted(folder.glob(path.as_posix())) for name, path in _VIEWS.items()}
    queries = {name: _read(paths) for name, paths in files.items() if paths}
    if not queries:
        raise InputError(f"{title} holds no run: run `dvc repro` there, or name another")
    if "scored" in queries and "selected" in queries:
        queries["pairs"] = _PAIRS.format(**queries)
    if "predictions" in queries and (test := folder / artifacts.TEST).is_file():
        queries["predictions"] = _WITH_REFERENCES.format(queries["predictions"], _read([test]))
    columns = (f"{literal(_json(folder / path))}::JSON AS {name}" for name, path in _OF_RUN.items())
    return queries | {"runs": f"SELECT {', '.join(columns)}"}


def _json(path: Path) -> str:
    if not path.is_file():
        return "null"
    is_yaml = path.suffix == ".yaml"
    return json.dumps(params.read(path), default=str) if is_yaml else path.read_text("utf-8")


def _read(files: list[Path]) -> str:
    for file in files:
        with as_input_error(f"{file} is damaged, and `dvc repro` writes it again", ValueError):
            schemas.open_table(file).close()  # This refuses a newer format.
    paths = ", ".join(literal(glob.escape(str(file))) for file in files)
    return f"FROM read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"
