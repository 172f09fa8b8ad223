"""Holds a draft to the findings that it was meant to report."""

from collections.abc import Iterable, Mapping

from radscribe.targets.sentences import Sentence

Planned = Mapping[str, str | None]
"""Each disease to report, with its side."""


def agrees(sentence: Sentence, planned: Planned) -> bool:
    """It asserts nothing unplanned, denies nothing planned, and names no other side."""
    if not sentence.asserts <= planned.keys() or not sentence.denies.isdisjoint(planned):
        return False
    asserted = (mention for mention in sentence.mentions if mention.status != "negative")
    return all(
        not (m.side and planned.get(m.label)) or m.side == planned[m.label] for m in asserted
    )


def consistent(sentences: Iterable[Sentence], planned: Planned) -> list[Sentence]:
    """The sentences that agree with the plan and say something new."""
    kept: list[Sentence] = []
    said: set[str] = set()
    for sentence in sentences:
        about = sentence.asserts or sentence.denies
        repeats = sentence in kept or (about and about <= said)
        if not repeats and agrees(sentence, planned):
            kept.append(sentence)
            said |= about
    return kept


def missing(sentences: Iterable[Sentence], planned: Planned) -> list[str]:
    said = {disease for sentence in sentences for disease in sentence.asserts}
    return [disease for disease in planned if disease not in said]
