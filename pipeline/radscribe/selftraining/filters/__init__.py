"""The rules by which `tau` keeps pseudo-pairs. `selection.filter` names one."""

from collections.abc import Callable

from duckdb import DuckDBPyRelation

from radscribe.selftraining.filters import best_candidate, threshold

PairFilter = Callable[[DuckDBPyRelation, float], DuckDBPyRelation]
"""From a round's scored pairs and `tau`, the pairs to keep, with all their columns."""

FILTERS: dict[str, PairFilter] = {
    "threshold": threshold.keep,
    "best_candidate": best_candidate.keep,
}
