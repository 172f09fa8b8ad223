"""Faults of wording that overlap scores do not show, such as contradictions and repeats."""

from collections.abc import Sequence

import numpy as np

from radscribe.evaluation.metrics.tally import Tally
from radscribe.evaluation.studies import read_sentences
from radscribe.text.history import mentions_history
from radscribe.text.labeler import Labeler
from radscribe.text.targets.claims import contradicts, repeats, unsupported_claims


def _faults(report: str, labeler: Labeler) -> dict[str, bool]:
    said = read_sentences(report, labeler)
    kinds = {kind for sentence in said for kind in unsupported_claims(sentence)}
    return {
        "unsupported_claims": bool(kinds),
        "contradictions": contradicts(said),
        "repeated_sentences": repeats(said),
        "broken_sentences": "fragment" in kinds,
        "history_share": mentions_history(report),
    }


def wording_tally(reports: Sequence[str], labeler: Labeler) -> Tally:
    faults = {report: _faults(report, labeler) for report in set(reports)}
    rows = [faults[report] for report in reports]
    return {key: np.array([row[key] for row in rows], float) for key in rows[0]}
