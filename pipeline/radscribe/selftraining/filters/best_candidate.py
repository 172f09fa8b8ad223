"""Keeps each image's best-scored candidate, if it reaches tau."""

from duckdb import DuckDBPyRelation

from radscribe.selftraining.filters import threshold

_BEST = """
from passing qualify row_number() over (partition by study_id order by medclip_score desc, beam) = 1
"""


def keep(pairs: DuckDBPyRelation, tau: float) -> DuckDBPyRelation:
    return threshold.keep(pairs, tau).query("passing", _BEST)
