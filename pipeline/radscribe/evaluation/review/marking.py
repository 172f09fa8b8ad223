"""A report cut into pieces, so that the page can mark its findings and its unchecked claims."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from radscribe.core.schemas import Row
from radscribe.text.labeler import Labeler
from radscribe.text.targets.claims import unsupported_claims
from radscribe.text.targets.sentences import SentenceReader

MAX_CHARACTERS = 3000
UNCHECKED = {"outcome": "unchecked"}

_SENTENCE = re.compile(r"\S.*?(?:[.!?](?=\s)|\Z)", re.DOTALL)


def unchecked_sentences(report: str, reader: SentenceReader) -> list[tuple[int, int]]:
    """The spans of the sentences that count towards `unsupported_claims`."""
    return [
        sentence.span()
        for sentence in _SENTENCE.finditer(report[:MAX_CHARACTERS])
        if any(map(unsupported_claims, reader.target(sentence[0])))
    ]


def pieces(
    report: str, labeler: Labeler, outcomes: Sequence[Row], unchecked: Sequence[tuple[int, int]]
) -> Iterator[tuple[str, Row | None]]:
    """The report up to `MAX_CHARACTERS`, in pieces that each have one outcome or none."""
    of_finding = {outcome["finding"]: outcome for outcome in outcomes}
    marks: dict[int, Row] = {i: UNCHECKED for span in unchecked for i in range(*span)}
    for mention in reversed(labeler.label(report).mentions):  # Of two that overlap, the first wins.
        if mention.status != "negative":
            marks |= dict.fromkeys(range(mention.start, mention.end), of_finding[mention.label])
    for mark, letters in groupby(enumerate(report[:MAX_CHARACTERS]), lambda at: marks.get(at[0])):
        yield "".join(letter for _, letter in letters), mark
    if len(report) > MAX_CHARACTERS:
        yield " [cut]", None
