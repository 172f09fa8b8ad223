"""Keeps each image's best-scored candidate, if it reaches tau."""

from duckdb import DuckDBPyRelation

from radscribe.selftraining.filters import threshold

_RANK = "row_number() over (partition by study_id order by medclip_score desc, beam)"


def keep(pairs: DuckDBPyRelation, tau: float) -> DuckDBPyRelation:
    return threshold.keep(pairs, tau).select(f"*, {_RANK} as rank").filter("rank = 1")
