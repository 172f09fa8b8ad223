"""Figures as plain text for a terminal."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from radscribe.core.alignment import aligned
from radscribe.evaluation.formats import number, span
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS
from radscribe.evaluation.templating import environment

Figures = Mapping[str, Any]

_DIAGNOSTIC_KEYS = (
    *("named_side_accuracy", "side_named_share", "abnormal_share"),
    *("repeated_sentences", "broken_sentences", "history_share"),
)
POOLED = ("precision", "recall", "recall_with_check", "average_precision")


def as_text(template: str, result: Figures, *folders: Path) -> str:
    """A summary from its template. Control codes in a user's text are dropped."""
    parts = {"table": table, "metric_table": metric_table, "POOLED": POOLED, "METRICS": METRIC_KEYS}
    text = environment(*folders).get_template(template).render(parts, result=result, cell=_cell)
    return "".join(letter for letter in text if letter.isprintable() or letter == "\n").strip()


def table(title: str, rows: Sequence[Figures], columns: Mapping[str, str]) -> str:
    """A row is named by its key `title`, and `columns` maps further keys to their headings."""
    lines = [[title, *columns.values(), ""]]
    for row in rows:
        note = "too few to judge" if row.get("too_few") else ""
        lines.append([row[title], *(_cell(row, key) for key in columns), note])
    return aligned(lines)


def _cell(row: Figures, key: str) -> str:
    """A figure, with its 95% interval in brackets."""
    value, interval = row.get(key), row.get("intervals", {}).get(key)
    if isinstance(value, dict):
        value, interval = value["value"], value["interval"]
    return f"{number(value)} ({span(interval, '{:z.2f}'.format)})" if interval else number(value)


def metric_table(evaluation: Figures) -> str:
    """Only the model's own column has intervals."""
    others = evaluation.get("models", {}) | evaluation["baselines"]
    others["references"], ends = evaluation["references"], evaluation["intervals"]
    rows = [
        {"metric": key, "model": {"value": evaluation[key], "interval": ends.get(key)}}
        | {name: system.get(key) for name, system in others.items()}
        for key in (*METRIC_KEYS, "auc", *_DIAGNOSTIC_KEYS)
        if key in evaluation
    ]
    return table("metric", rows, {name: name for name in ("model", *others)})
