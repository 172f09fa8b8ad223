"""A filter that keeps at most one pair for each image."""

from duckdb import DuckDBPyRelation

from radscribe.selftraining.filters.threshold import Threshold

_RANK = "row_number() over (partition by study_id order by medclip_score desc, beam)"


class BestCandidate(Threshold):
    """Keeps each image's best-scored candidate, if its MedCLIPScore reaches tau."""

    def eligible(self, pairs: DuckDBPyRelation) -> DuckDBPyRelation:
        return pairs.select(f"*, {_RANK} as rank").filter("rank = 1")
