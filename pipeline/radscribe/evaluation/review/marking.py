"""A report cut into pieces, so that the page can mark its findings and its unchecked claims."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from radscribe.evaluation.outcomes import Outcome
from radscribe.text.labeler import ReportLabels
from radscribe.text.targets.claims import unsupported_claims
from radscribe.text.targets.sentences import SentenceReader

MAX_CHARACTERS = 3000

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|\Z)", re.DOTALL)


@dataclass(frozen=True)
class Piece:
    text: str
    outcome: Outcome | None = None
    """What became of the finding that this piece asserts or suspects."""
    unchecked: bool = False


def unchecked_sentences(report: str, reader: SentenceReader) -> list[range]:
    """The positions of the sentences that count towards `unsupported_claims`."""
    return [
        range(*sentence.span())
        for sentence in _SENTENCE.finditer(report[:MAX_CHARACTERS])
        if any(map(unsupported_claims, reader.target(sentence[0])))
    ]


def pieces(
    report: str, labels: ReportLabels, outcomes: Sequence[Outcome], unchecked: Sequence[range] = ()
) -> list[Piece]:
    """Joined, the pieces give the report, up to `MAX_CHARACTERS`."""
    shown = report[:MAX_CHARACTERS]
    of_finding = {outcome.finding: outcome for outcome in outcomes}
    mentions = {
        range(mention.start, mention.end): of_finding[mention.label]
        for mention in labels.mentions
        if mention.status != "negative" and mention.label in of_finding
    }
    ends = {
        min(end, len(shown)) for one in (*mentions, *unchecked) for end in (one.start, one.stop)
    }
    result = [
        Piece(
            shown[start:end],
            next((outcome for one, outcome in mentions.items() if start in one), None),
            any(start in one for one in unchecked),
        )
        for start, end in pairwise(sorted({0, len(shown), *ends}))
    ]
    return [*result, Piece(" [cut]")] if len(report) > MAX_CHARACTERS else result
