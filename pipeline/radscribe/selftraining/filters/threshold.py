"""Keeps every pair whose MedCLIPScore reaches tau (REMOTE, section 2.3)."""

from duckdb import ColumnExpression, ConstantExpression, DuckDBPyRelation


def keep(pairs: DuckDBPyRelation, tau: float) -> DuckDBPyRelation:
    return pairs.filter(ColumnExpression("medclip_score") >= ConstantExpression(tau))
