"""Faults of wording that overlap scores do not show, such as contradictions and repeats."""

from collections.abc import Sequence

import numpy as np

from radscribe.evaluation.metrics.tally import Array, Tally
from radscribe.text.history import mentions_history
from radscribe.text.labeler import Labeler
from radscribe.text.targets.claims import contradicts, repeats, unsupported_claims
from radscribe.text.targets.sentences import SentenceReader
from radscribe.text.tokenization import sentence_tokens
from radscribe.text.wording import ALL_OPEN

_KEYS = (
    "unsupported_claims",
    "contradictions",
    "repeated_sentences",
    "broken_sentences",
    "history_share",
)


def _faults(report: str, reader: SentenceReader) -> tuple[bool, ...]:
    report = report.removesuffix(ALL_OPEN)  # It is about the model, and claims nothing.
    said = [reader.sentence(tuple(one)) for one in sentence_tokens(report)]
    kinds = {kind for one in said for kind in unsupported_claims(one)}
    return (
        bool(kinds),
        contradicts(said),
        repeats(said),
        "fragment" in kinds,
        mentions_history(report),
    )


def wording_tally(reports: Sequence[str], labeler: Labeler) -> Tally:
    reader = SentenceReader(labeler)
    faults = {report: _faults(report, reader) for report in set(reports)}
    return dict(zip(_KEYS, np.array([faults[report] for report in reports], float).T, strict=True))


def wording_scores(sums: Tally) -> dict[str, Array]:
    return {key: sums[key] / sums["studies"] for key in _KEYS}
