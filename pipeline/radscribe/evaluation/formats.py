"""How figures are written: scores with three decimals, and shares as percentages with one."""

from collections.abc import Callable, Sequence

_UNDEFINED = "-"


def number(value: float | None) -> str:
    if value is None:
        return _UNDEFINED
    return f"{value:,}" if isinstance(value, int) else f"{value:z.3f}"


def signed(difference: float | None) -> str:
    return _UNDEFINED if difference is None else f"{difference:+z.3f}"


def percent(share: float | None) -> str:
    """A share is never rounded to none or to all."""
    if share is None:
        return _UNDEFINED
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:z.1%}"


def points(difference: float | None) -> str:
    """The difference between two shares, in percentage points."""
    return _UNDEFINED if difference is None else f"{100 * difference:+z.1f}"


def out_of(count: int, total: int) -> str:
    """Such as "3 of 556 (0.5%)"."""
    return f"{count:,} of {total:,}" + (f" ({percent(count / total)})" if total else "")


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def span(interval: Sequence[float] | None, style: Callable[[float], str] = number) -> str:
    return " to ".join(style(float(end)) for end in interval) if interval else ""


def with_interval(
    value: float | None, interval: Sequence[float] | None, style: Callable[[float], str] = number
) -> str:
    if value is None:
        return _UNDEFINED
    return style(value) + (f" (95% interval {span(interval, style)})" if interval else "")
