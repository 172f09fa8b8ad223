"""An evaluation as plain text for a terminal."""

from collections.abc import Sequence

from radscribe.evaluation.metrics.scorecard import HABIT_KEYS, METRIC_KEYS, MIN_CASES
from radscribe.evaluation.metrics.verdict import Evaluation


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.3f}"


def span(interval: Sequence[float] | None) -> str:
    return f"{interval[0]:.3f} to {interval[1]:.3f}" if interval else ""


def metric_table(evaluation: Evaluation) -> str:
    others = dict(evaluation.get("models", {}))
    others |= {**evaluation["baselines"], "references": evaluation["references"]}
    rows = [
        [
            key,
            number(evaluation[key]),
            span(evaluation["intervals"].get(key)),
            *(number(system[key]) if key in system else "" for system in others.values()),
        ]
        for key in (*METRIC_KEYS, "auc", *HABIT_KEYS)
        if key in evaluation
    ]
    return _aligned([["metric", "model", "95% interval", *others], *rows])


def finding_table(evaluation: Evaluation) -> str:
    columns = ("cases", "drafted", "precision", "recall", "f1")
    rows = [
        [
            row["finding"],
            *(number(row[column]) for column in columns),
            "too few to judge" if row["too_few"] else span(row["f1_interval"]),
        ]
        for row in evaluation["findings"]
    ]
    return (
        f"{_aligned([['finding', *columns, '95% interval'], *rows])}\n"
        f"F1 leaves out No Finding and counts uncertain as found. Judging takes {MIN_CASES} cases."
    )


def _aligned(rows: list[list[str]]) -> str:
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
