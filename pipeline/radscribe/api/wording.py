"""Text that is derived from a generated report: its impression, and its strict form."""

import re
from collections.abc import Collection

from radscribe.text import tokenization
from radscribe.text.labeler import Labeler, Mention, ReportLabels
from radscribe.text.labeler.labels import NEGATIVE, NO_FINDING, UNCERTAIN
from radscribe.text.targets import claims
from radscribe.text.targets.claims.words import text_of, vocabulary
from radscribe.text.targets.sentences import Sentence, SentenceReader

NOTHING_ASSESSED = "This model has not learned to assess any finding."

# These words can deny every finding at once, as in "normal heart size, no acute abnormality".
_BLANKET_CLAIM = re.compile(
    r"\b(?:abnormal\w*|disease|process|findings?|pathology|otherwise|lungs|chest|exam\w*|study)\b"
)
_NARROWING = frozenset(["acute", *vocabulary("coherence")["qualifiers"].split("|")])


def impression(report: str, labeler: Labeler) -> str:
    """A short sentence for each finding that the report names, with its side and its doubt."""
    if report == NOTHING_ASSESSED:
        return report
    labels, sentences = labeler.label(report), []
    for disease in filter(labels.found.__contains__, labeler.diseases):
        sentence = claims.impression_of([(disease, _side(labels, disease))], labeler)
        is_uncertain = labels.diseases[disease] == UNCERTAIN
        sentences.append(f"Possible {sentence.lower()}" if is_uncertain else sentence)
    return " ".join(sentences) or claims.impression_of([])


def strict_report(report: str, not_assessed: Collection[str], reader: SentenceReader) -> str:
    """The report without any claim about the `not_assessed` findings, stated or implied.

    A sentence stays only if it is about assessed findings and nothing broader. What a dropped
    sentence said by name about an assessed finding is said again in stock wording.
    """
    if not not_assessed:
        return report
    if set(reader.labeler.diseases) <= {*not_assessed, NO_FINDING}:
        return NOTHING_ASSESSED

    def is_allowed(sentence: Sentence) -> bool:
        about = sentence.asserts | sentence.denies
        return bool(about) and about.isdisjoint(not_assessed)

    kept: list[Sentence] = []
    written = _read(report, reader)
    stays = [is_allowed(one) and not _is_blanket_claim(one) for one in written]
    intact = [one for one, stay in zip(written, stays, strict=True) if stay]
    asserted = {disease for one in intact for disease in one.asserts}
    denied = {disease for one in intact for disease in one.denies}
    denied |= reader.labeler.label(report).found  # A finding that is present is never denied.
    for sentence, stay in zip(written, stays, strict=True):
        if stay:
            kept.append(sentence)
            continue
        for mention in sentence.mentions:
            said = denied if mention.status == NEGATIVE else asserted
            if mention.label in not_assessed or mention.label in said:
                continue
            if mention.status == NEGATIVE and _is_narrowed(mention, sentence):
                continue
            said.add(mention.label)
            kept += filter(is_allowed, _read(_stock_sentence(mention, reader.labeler), reader))
    tokens = (token for one in kept for token in one.tokens)
    return tokenization.readable(tokens) or claims.impression_of([])


def _read(text: str, reader: SentenceReader) -> list[Sentence]:
    return [reader.sentence(tuple(tokens)) for tokens in tokenization.sentence_tokens(text)]


def _stock_sentence(mention: Mention, labeler: Labeler) -> str:
    if mention.status == NEGATIVE:
        return f"No {claims.impression_of([(mention.label, mention.side)], labeler)}"
    uncertain = mention.status == UNCERTAIN
    return claims.plain_sentence(mention.label, mention.side, mention.zone, uncertain, labeler)


def _is_narrowed(denial: Mention, sentence: Sentence) -> bool:
    """A denial such as "no large effusion" must not be restated as one of any effusion."""
    words = text_of(sentence)[: denial.end].split()
    return bool(denial.zone or denial.severity) or not _NARROWING.isdisjoint(words)


def _is_blanket_claim(sentence: Sentence) -> bool:
    return bool(_BLANKET_CLAIM.search(" ".join(sentence.tokens)))


def _side(labels: ReportLabels, disease: str) -> str | None:
    sides = {m.side for m in labels.mentions if m.label == disease and m.status != NEGATIVE}
    sides.discard(None)
    return "bilateral" if len(sides) > 1 else next(iter(sides), None)
