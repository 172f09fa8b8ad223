"""What the run was given, and which studies and rows it could not use."""

from typing import Any

import duckdb

from radscribe.evaluation.queries import records

MAX_ROWS, EXAMPLES = 30, 12

_STUDIES = """
    SELECT if(study_id IN (FROM screened_out SELECT study_id), 'screened out', split) AS use,
        source, count(*), count(DISTINCT patient_id), sum(len(image_rows))
    FROM studies GROUP BY use, source
    ORDER BY list_position(['train', 'validation', 'test', 'pool'], use) NULLS LAST, source LIMIT ?
"""
_REJECTS = """
    SELECT reason, source, array_to_string(min(left(item, 98), 3), ', '), count(*) AS n FROM rejects
    GROUP BY source, reason ORDER BY n DESC, source, reason LIMIT ?
"""
_SCREENED = """
    SELECT warning, source, count(*) AS studies
    FROM (SELECT source, unnest(warnings) AS warning FROM screened_out)
    GROUP BY source, warning ORDER BY studies DESC, source, warning LIMIT ?
"""
# Each warning gets one example before any gets a second.
_SCREENED_EXAMPLES = """
    SELECT study_id, warnings, image_rows FROM screened_out JOIN studies USING (study_id)
    ORDER BY row_number() OVER (PARTITION BY warnings ORDER BY md5(study_id)), md5(study_id) LIMIT ?
"""


def census(db: duckdb.DuckDBPyConnection) -> dict[str, Any]:
    rejects, rejected = db.execute(_REJECTS, [MAX_ROWS]).fetchall(), len(db.view("rejects"))
    return {
        "studies": db.execute(_STUDIES, [MAX_ROWS]).fetchall(),
        "rejects": rejects,
        "rejected": rejected,
        "unlisted": rejected - sum(row[-1] for row in rejects),
        "screened": len(db.view("screened_out")),
        "screened_by_warning": db.execute(_SCREENED, [MAX_ROWS]).fetchall(),
        "screened_examples": records(db, _SCREENED_EXAMPLES, EXAMPLES),
    }
