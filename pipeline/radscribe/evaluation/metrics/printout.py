"""An evaluation as plain text for a terminal."""

from radscribe.core.alignment import aligned
from radscribe.evaluation.formats import number, span
from radscribe.evaluation.metrics.scorecard import METRIC_KEYS, MIN_CASES
from radscribe.evaluation.metrics.verdict import Evaluation

_DIAGNOSTIC_KEYS = (
    *("named_side_accuracy", "side_named_share", "abnormal_share"),
    *("repeated_sentences", "broken_sentences", "history_share"),
)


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
        for key in (*METRIC_KEYS, "auc", *_DIAGNOSTIC_KEYS)
        if key in evaluation
    ]
    return aligned([["metric", "model", "95% interval", *others], *rows])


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
        f"{aligned([['finding', *columns, '95% interval'], *rows])}\n"
        f"F1 leaves out No Finding and counts uncertain as found. Judging takes {MIN_CASES} cases."
    )
