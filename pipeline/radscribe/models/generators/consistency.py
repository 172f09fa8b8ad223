"""Holds a draft to the findings that it was meant to report."""

from collections.abc import Collection, Iterable, Mapping

from radscribe.text.targets.sentences import Sentence

ExpectedFindings = Mapping[str, str | None]
"""Each disease to report, with its side."""


def agrees(sentence: Sentence, expected: ExpectedFindings) -> bool:
    """It asserts nothing unexpected, denies nothing expected, and names no other side."""
    if not sentence.asserts <= expected.keys() or not sentence.denies.isdisjoint(expected):
        return False
    asserted = (mention for mention in sentence.mentions if mention.status != "negative")
    return all(
        not (m.side and expected.get(m.label)) or m.side == expected[m.label] for m in asserted
    )


def is_new(sentence: Sentence, earlier: Collection[Sentence]) -> bool:
    """It repeats no sentence, and is not only about diseases that have been dealt with."""
    about = sentence.asserts or sentence.denies
    said = {disease for one in earlier for disease in one.asserts or one.denies}
    return sentence not in earlier and not (about and about <= said)


def consistent(sentences: Iterable[Sentence], expected: ExpectedFindings) -> list[Sentence]:
    """The sentences that agree with the expected findings and say something new."""
    kept: list[Sentence] = []
    for sentence in sentences:
        if is_new(sentence, kept) and agrees(sentence, expected):
            kept.append(sentence)
    return kept


def missing(sentences: Iterable[Sentence], expected: ExpectedFindings) -> list[str]:
    said = {disease for sentence in sentences for disease in sentence.asserts}
    return [disease for disease in expected if disease not in said]
