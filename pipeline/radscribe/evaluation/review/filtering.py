"""What the filter kept in each round, and what it would keep at other values of tau.

DuckDB does the counting, so the page's size does not depend on the number of pairs.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.review import pictures
from radscribe.evaluation.review.scales import round_step, ticks

EXAMPLES = 6
_MAX_BINS, _MAX_TICKS, _STOPS_PER_BIN = 40, 10, 10

PairFilter = Callable[[duckdb.DuckDBPyRelation, float], duckdb.DuckDBPyRelation]

_FINDINGS = "unnest(if(len(findings) > 0, findings, ['No finding']))"
# A pair is counted at the highest stop that it reaches. The null finding stands for all pairs.
_BY_STOP = f"""
    WITH placed AS (
        SELECT findings, stop FROM counted
        ASOF JOIN (SELECT unnest($stops::DOUBLE[]) AS stop) ON medclip_score >= stop
    )
    SELECT NULL, stop, count(*) FROM placed GROUP BY stop
    UNION ALL
    SELECT finding, stop, count(*) FROM (SELECT {_FINDINGS} AS finding, stop FROM placed)
    GROUP BY finding, stop
"""
_PER_FINDING = f"""
    SELECT finding, count(*) AS pairs, count(*) FILTER (kept) AS kept,
        round(coalesce(sum(weight), 0), 6) AS weight
    FROM (SELECT kept, weight, {_FINDINGS} AS finding FROM pairs WHERE round = $round)
    GROUP BY finding ORDER BY pairs DESC, finding
"""
_TOTALS = """
    SELECT count(*), count(*) FILTER (kept), round(coalesce(sum(weight), 0), 6)
    FROM pairs WHERE round = $round
"""
# Each finding gets one example, the commonest first, before any gets a second.
_EXAMPLES = f"""
    WITH turns AS (
        SELECT study_id, beam, lot, count(*) OVER (PARTITION BY finding) AS size,
            row_number() OVER (PARTITION BY finding ORDER BY lot) AS turn
        FROM (
            SELECT study_id, beam, md5(study_id || ' ' || beam) AS lot, {_FINDINGS} AS finding
            FROM pairs WHERE round = $round AND kept = $kept
        )
    ),
    chosen AS (
        SELECT study_id, beam, lot FROM turns GROUP BY study_id, beam, lot
        ORDER BY min((turn, -size)), lot LIMIT $limit
    )
    SELECT study_id, beam, report, findings, medclip_score, image_rows[1]
    FROM chosen JOIN scored USING (study_id, beam)
    JOIN (SELECT study_id, image_rows FROM studies) USING (study_id)
    WHERE round = $round ORDER BY medclip_score DESC, lot
"""


def filtered_rounds(
    db: duckdb.DuckDBPyConnection, images: NDArray[np.uint8], tau: float, keep: PairFilter | None
) -> list[dict[str, Any]]:
    """`keep` is the run's filter. Without one, every pair that reaches tau is kept."""
    numbers = [n for (n,) in db.sql("SELECT DISTINCT round FROM scored ORDER BY round").fetchall()]
    if not numbers:
        return []
    axis = _axis(db, tau)
    return [
        _as_run(db, images, number) | _at_every_stop(db, number, axis, keep) | {"axis": axis}
        for number in numbers
    ]


def _axis(db: duckdb.DuckDBPyConnection, tau: float) -> dict[str, list[float]]:
    """The score axis of all rounds, which reaches tau even where no score does.

    `edges` bound the histogram's bins, and `stops` are the values that the reader can give tau.
    """
    lowest, highest = db.execute(
        "SELECT least(min(medclip_score), $tau), greatest(max(medclip_score), $tau) "
        "FROM scored WHERE isfinite(medclip_score)",
        {"tau": tau},
    ).fetchall()[0]
    width = round_step(max(highest - lowest, 0.2) / _MAX_BINS)
    around = ticks(lowest - 2 * width, highest + 2 * width, width)
    low = max(edge for edge in around if edge <= lowest)
    high = min(edge for edge in around if edge > highest)
    return {
        "edges": ticks(low, high, width),
        "ticks": ticks(low, high, round_step((high - low) / _MAX_TICKS)),
        "stops": sorted({tau, *ticks(low, high, width / _STOPS_PER_BIN)}),
    }


def _at_every_stop(
    db: duckdb.DuckDBPyConnection,
    number: int,
    axis: dict[str, list[float]],
    keep: PairFilter | None,
) -> dict[str, Any]:
    """The histogram, and how many pairs each stop keeps, in all and by finding."""
    stops = axis["stops"]
    scored = db.view("scored").filter(f"round = {number} AND isfinite(medclip_score)")
    # A filter may drop some pairs at any tau, as one that keeps a single pair per image does.
    eligible = keep(scored, -math.inf) if keep else scored

    def reaching(pairs: duckdb.DuckDBPyRelation) -> dict[str | None, list[int]]:
        pairs.create_view("counted")
        counts: dict[str | None, list[int]] = defaultdict(lambda: [0] * len(stops))
        for finding, stop, count in db.execute(_BY_STOP, {"stops": stops}).fetchall():
            for place in range(stops.index(stop) + 1):
                counts[finding][place] += count
        return counts

    def per_bin(counts: list[int]) -> list[int]:
        return [-int(step) for step in np.diff([counts[stops.index(x)] for x in axis["edges"]])]

    everything, kept = reaching(scored)[None], reaching(eligible)
    return {
        "histogram": list(zip(per_bin(everything), per_bin(kept[None]), strict=True)),
        "kept_by_stop": kept,
        "is_plain_threshold": everything == kept[None],
    }


def _as_run(
    db: duckdb.DuckDBPyConnection, images: NDArray[np.uint8], number: int
) -> dict[str, Any]:
    """What the run's own tau kept, with examples."""

    def ask(query: str, **values: object) -> list[tuple[Any, ...]]:
        return db.execute(query, {"round": number, **values}).fetchall()

    def examples(kept: bool) -> list[dict[str, Any]]:
        rows = ask(_EXAMPLES, kept=kept, limit=EXAMPLES)
        return [
            {
                "study_id": study,
                "beam": beam,
                "report": report,
                "findings": findings,
                "score": score,
                "image": pictures.radiograph(images[row]),
            }
            for study, beam, report, findings, score, row in rows
        ]

    pairs, kept, weight = ask(_TOTALS)[0]
    return {
        "round": number,
        "pairs": pairs,
        "kept": kept,
        "findings": [
            {
                "finding": finding,
                "pairs": count,
                "kept": passed,
                "share_of_batches": drawn / weight if weight else None,
            }
            for finding, count, passed, drawn in ask(_PER_FINDING)
        ],
        "examples": {"Kept": examples(True), "Dropped": examples(False)},
    }
