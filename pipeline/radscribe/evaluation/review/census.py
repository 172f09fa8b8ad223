"""What the run was given, and which rows it could not use."""

from typing import Any

import duckdb

MAX_ROWS = 30

_STUDIES = """
    SELECT split, source, count(*), count(DISTINCT patient_id), sum(len(image_rows))
    FROM studies GROUP BY split, source
    ORDER BY list_position(['train', 'validation', 'test', 'pool'], split), source LIMIT ?
"""
_REJECTS = """
    SELECT source, reason, count(*) AS n, min(item, 3) FROM rejects
    GROUP BY source, reason ORDER BY n DESC, source, reason LIMIT ?
"""


def census(db: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    rejects = db.execute(_REJECTS, [MAX_ROWS]).fetchall()
    (rejected,) = db.sql("SELECT count(*) FROM rejects").fetchall()[0]
    return {
        "studies": db.execute(_STUDIES, [MAX_ROWS]).fetchall(),
        "rejects": rejects,
        "rejected": rejected,
        "unlisted": rejected - sum(row[2] for row in rejects),
    }
