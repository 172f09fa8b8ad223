"""The pool studies that the input check kept out."""

from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.queries import views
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
    SELECT study_id, warnings, image_rows[1] FROM screened_out JOIN studies USING (study_id)
    ORDER BY row_number() OVER (PARTITION BY warnings ORDER BY md5(study_id)), md5(study_id) LIMIT ?
"""


def screened_out(db: duckdb.DuckDBPyConnection, images: NDArray[np.uint8]) -> dict[str, Any] | None:
    """Counts by source and warning, with examples. None if the workspace has no such table."""
    if "screened_out" not in views(db):
        return None
    return {
        "studies": len(db.view("screened_out")),
        "counts": db.execute(_COUNTS, [_MAX_ROWS]).fetchall(),
        "examples": [
            {"study_id": study, "warnings": warnings, "image": pictures.radiograph(images[row])}
            for study, warnings, row in db.execute(_EXAMPLES, [EXAMPLES]).fetchall()
        ],
    }
