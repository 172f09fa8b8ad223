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
# A reject does not name its study. Its item is "record: image", where the record is a report file
# or a line of a table. A record counts as a lost study unless one of its rows shows that the study
# was kept: by its reason, or by an image whose name starts with the id of a study that is in use.
_LOST = """
    WITH used AS (
        SELECT DISTINCT source, if(
            starts_with(study_id, source || '/'), study_id[len(source) + 2:], study_id
        ) AS id FROM studies
    ),
    records AS (
        SELECT rejects.source, min(reason) AS reason
        FROM rejects LEFT JOIN used ON used.source = rejects.source
            AND used.id = regexp_extract(split_part(item, ': ', 2), '^[^_/.]+')
        GROUP BY rejects.source, split_part(item, ': ', 1)
        HAVING NOT bool_or(
            used.id IS NOT NULL
            OR regexp_matches(reason, '^(not needed|repeated|superseded|addendum)')
        )
    )
    SELECT reason, source, count(*) AS n FROM records
    GROUP BY source, reason ORDER BY n DESC, source, reason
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
    lost = db.sql(_LOST).fetchall()
    return {
        "studies": db.execute(_STUDIES, [MAX_ROWS]).fetchall(),
        "used": len(db.view("studies")),
        "lost": sum(count for _, _, count in lost),
        "lost_by_reason": lost[:MAX_ROWS],
        "rejects": rejects,
        "rejected": rejected,
        "unlisted": rejected - sum(row[-1] for row in rejects),
        "screened": len(db.view("screened_out")),
        "screened_by_warning": db.execute(_SCREENED, [MAX_ROWS]).fetchall(),
        "screened_examples": records(db, _SCREENED_EXAMPLES, EXAMPLES),
    }
