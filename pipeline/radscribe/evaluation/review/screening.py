"""The pool studies that the input check kept out."""

from typing import Any

import duckdb

from radscribe.core.arrays import RowFile
from radscribe.evaluation.review import pictures

EXAMPLES = 12
_MAX_ROWS = 30

_COUNTS = """
    SELECT source, warning, count(*) AS studies
    FROM (SELECT source, unnest(warnings) AS warning FROM screened_out)
    GROUP BY source, warning ORDER BY studies DESC, source, warning LIMIT ?
"""
# Each warning gets one example before any gets a second.
_EXAMPLES = """
    SELECT study_id, warnings, image_rows, views FROM screened_out JOIN studies USING (study_id)
    ORDER BY row_number() OVER (PARTITION BY warnings ORDER BY md5(study_id)), md5(study_id) LIMIT ?
"""


def screened_out(db: duckdb.DuckDBPyConnection, images: RowFile) -> dict[str, Any]:
    """Counts by source and warning, with examples."""
    return {
        "studies": len(db.view("screened_out")),
        "counts": db.execute(_COUNTS, [_MAX_ROWS]).fetchall(),
        "examples": [
            {"study_id": study, "warnings": warnings, "films": pictures.films(images, *stored)}
            for study, warnings, *stored in db.execute(_EXAMPLES, [EXAMPLES]).fetchall()
        ],
    }
