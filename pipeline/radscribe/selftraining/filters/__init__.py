"""The rules that keep and weigh pseudo-pairs. `selection.filter` names one."""

from abc import abstractmethod

from duckdb import DuckDBPyRelation

from radscribe.core.params.group import Group


class Filter(Group):
    """A subclass's fields are its params, and its docstring describes it on the review page."""

    @abstractmethod
    def keep(self, pairs: DuckDBPyRelation, tau: float) -> DuckDBPyRelation:
        """The scored pairs to keep, with all their columns. It may add a column `weight`: a
        pair's relative chance of being drawn into a student's batch."""

    def eligible(self, pairs: DuckDBPyRelation) -> DuckDBPyRelation | None:
        """The pairs that a low enough `tau` would keep, if `tau` is a threshold on their scores.
        The review page can then show what other values would keep."""
        return None

    @property
    def description(self) -> str:
        return " ".join((self.__doc__ or type(self).__name__).split())
