"""What the filter let through in each round. DuckDB does the counting, so any size will do."""

from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.review import pictures

BINS = 40
EXAMPLES = 4

_HISTOGRAM = """
    SELECT least(floor((medclip_score - $low) / $step), $bins - 1)::INT AS bin,
        count(*) FILTER (kept), count(*) FILTER (NOT kept)
    FROM pairs WHERE round = $round AND isfinite(medclip_score) GROUP BY bin
"""
_PER_FINDING = """
    SELECT finding, count(*) AS pairs, count(*) FILTER (kept) AS kept,
        round(coalesce(sum(weight), 0), 6) AS weight
    FROM (
        SELECT kept, weight, unnest(if(len(findings) > 0, findings, [NULL])) AS finding
        FROM pairs WHERE round = $round
    )
    GROUP BY finding ORDER BY pairs DESC, finding
"""
_TOTALS = """
    SELECT count(*), count(*) FILTER (kept), round(coalesce(sum(weight), 0), 6)
    FROM pairs WHERE round = $round
"""
_EXAMPLES = """
    SELECT study_id, beam, report, medclip_score, image_rows[1]
    FROM (
        SELECT study_id, beam, report, medclip_score, md5(study_id || ' ' || beam) AS lot
        FROM pairs WHERE round = $round AND kept = $kept ORDER BY lot LIMIT $limit
    )
    JOIN (SELECT study_id, image_rows FROM studies) USING (study_id)
    ORDER BY medclip_score DESC, lot
"""


def filtered_rounds(
    db: duckdb.DuckDBPyConnection, images: NDArray[np.uint8], tau: float
) -> list[dict[str, Any]]:
    """All rounds share one score axis, which reaches tau even where no score does."""
    numbers = [n for (n,) in db.sql("SELECT DISTINCT round FROM scored ORDER BY round").fetchall()]
    if not numbers:
        return []
    lowest, highest = db.execute(
        "SELECT least(min(medclip_score), $tau), greatest(max(medclip_score), $tau) "
        "FROM scored WHERE isfinite(medclip_score)",
        {"tau": tau},
    ).fetchall()[0]
    # Bins start at tau, so that none straddles the line.
    step = max(highest - lowest, 0.01) / (BINS - 2)
    below = int((tau - lowest) / step) + 1
    axis = {"low": tau - below * step, "step": step, "bins": BINS}
    return [
        {**_round(db, images, number, axis), "axis": axis, "tau_bin": below} for number in numbers
    ]


def _round(
    db: duckdb.DuckDBPyConnection, images: NDArray[np.uint8], number: int, axis: dict[str, float]
) -> dict[str, Any]:
    def ask(query: str, **values: object) -> list[tuple[Any, ...]]:
        return db.execute(query, {"round": number, **values}).fetchall()

    def examples(kept: bool) -> list[dict[str, Any]]:
        return [
            {
                "study_id": study,
                "beam": beam,
                "report": report,
                "score": score,
                "image": pictures.radiograph(images[row]),
            }
            for study, beam, report, score, row in ask(_EXAMPLES, kept=kept, limit=EXAMPLES)
        ]

    pairs, kept, weight = ask(_TOTALS)[0]
    histogram = sorted(ask(_HISTOGRAM, **axis))
    return {
        "round": number,
        "pairs": pairs,
        "kept": kept,
        "histogram": histogram,
        "tallest": max((a + b for _, a, b in histogram), default=1),
        "findings": [
            {
                "finding": finding or "No finding",
                "pairs": count,
                "share_kept": passed / count,
                "share_of_pool": count / pairs,
                "share_of_batches": drawn / weight if weight else None,
            }
            for finding, count, passed, drawn in ask(_PER_FINDING)
        ],
        "examples": {"Kept": examples(True), "Dropped": examples(False)},
    }
