"""Habits of a generator that overlap scores do not show."""

from collections.abc import Sequence

import numpy as np

from radscribe.evaluation.metrics.tally import Array, Tally
from radscribe.text.history import mentions_history
from radscribe.text.tokenization import sentences


def _repeats(report: str) -> bool:
    said = sentences(report)
    return len(set(said)) < len(said)


def wording_tally(reports: Sequence[str]) -> Tally:
    habits = {report: (_repeats(report), mentions_history(report)) for report in set(reports)}
    repeats, history = np.array([habits[report] for report in reports], float).T
    return {"repeats": repeats, "history": history}


def wording_scores(sums: Tally) -> dict[str, Array]:
    return {
        "repeated_sentences": sums["repeats"] / sums["studies"],
        "history_share": sums["history"] / sums["studies"],
    }
