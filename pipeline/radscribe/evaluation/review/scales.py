"""Round numbers for the axes of charts."""

import math

_DECIMALS = 10


def round_step(at_least: float) -> float:
    """The smallest step of 1, 2 or 5 times a power of ten that is as large as `at_least`."""
    power = 10.0 ** math.floor(math.log10(at_least))
    return next(step * power for step in (1, 2, 5, 10) if step * power >= at_least)


def ticks(low: float, high: float, step: float) -> list[float]:
    """The multiples of `step` from `low` to `high`, each equal to the decimal that a user types."""
    multiples = range(math.floor(low / step), math.ceil(high / step) + 1)
    return [tick for n in multiples if low <= (tick := round(n * step, _DECIMALS)) <= high]
