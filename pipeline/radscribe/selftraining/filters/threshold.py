"""REMOTE's filter (section 2.3)."""

from duckdb import ColumnExpression, ConstantExpression, DuckDBPyRelation

from radscribe.selftraining.filters import Filter


class Threshold(Filter):
    """Keeps every pair whose MedCLIPScore reaches tau."""

    def eligible(self, pairs: DuckDBPyRelation) -> DuckDBPyRelation:
        return pairs

    def keep(self, pairs: DuckDBPyRelation, tau: float) -> DuckDBPyRelation:
        reaches_tau = ColumnExpression("medclip_score") >= ConstantExpression(tau)
        return self.eligible(pairs).filter(reaches_tau)
