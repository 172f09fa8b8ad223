"""The ages of the patients whom a model may be asked about."""

from collections.abc import Iterable

ADULTS = (16, 150)
_GROUPS = ((0, 2), (2, 16), ADULTS)
"""The chests of infants, children and adults differ in their shape and in their diseases."""
_MIN_STUDIES = 10


def known_ages(ages: Iterable[float | None]) -> tuple[int, int] | None:
    """From the youngest to the oldest group that the reported studies have enough of."""
    given = [age for age in ages if age is not None]
    seen = [
        (low, high) for low, high in _GROUPS if sum(low <= a < high for a in given) >= _MIN_STUDIES
    ]
    return (seen[0][0], seen[-1][1]) if seen else None
