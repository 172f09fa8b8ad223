"""Text that is derived from a generated report: its strict form, and its impression.

No denial of the generator's is kept, since the ways to imply one cannot be listed. Each is written
again in stock wording, which names what it denies.
"""

from collections.abc import Collection, Iterable
from functools import lru_cache

from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.labeler.labels import UNCERTAIN, findings_of
from radscribe.text.targets import stock
from radscribe.text.targets.claims.support import NORMAL_WORDS, unsupported_claims
from radscribe.text.targets.claims.words import is_asserted, words_of
from radscribe.text.targets.sentences import Sentence, SentenceReader

ALL_OPEN = "The model can neither confirm nor exclude any finding."
OTHERS_OPEN = "Other findings have not been excluded."

_MAIN = frozenset(["Cardiomegaly", "Consolidation", "Edema", "Pleural Effusion", "Pneumothorax"])
"""A reader expects these to be denied if they can be, whatever the generator wrote."""


def strict_report(
    report: str, stated: Collection[str], ruled_out: Collection[str], reader: SentenceReader
) -> str:
    """The report, asserting exactly the `stated` findings and denying only `ruled_out` ones."""
    return _strict_report(report, frozenset(stated), frozenset(ruled_out), reader)


def impression(report: str, ruled_out: Collection[str], labeler: Labeler) -> str:
    """A short sentence for each finding that the report names, with its side and its doubt.

    Without one, it says which main findings are ruled out. It never calls the study normal, because
    a film can show more than any model has labels for.
    """
    findings, sentences = findings_of(labeler.label(report).mentions), []
    for disease in filter(findings.__contains__, labeler.diseases):
        status, side = findings[disease]
        sentence = stock.impression_of(disease, side, labeler)
        sentences.append(f"Possible {sentence.lower()}" if status == UNCERTAIN else sentence)
    if sentences:
        return " ".join(sentences)
    main = stock.denials(_MAIN, ruled_out, labeler)
    denials = main or stock.denials(ruled_out, ruled_out, labeler)
    return " ".join([*denials, OTHERS_OPEN]) if denials else ALL_OPEN


@lru_cache(50_000)
def _strict_report(
    report: str, stated: frozenset[str], ruled_out: frozenset[str], reader: SentenceReader
) -> str:
    written = [reader.sentence(tuple(one)) for one in tokenization.sentence_tokens(report)]
    denied = _MAIN.union(*(one.denies for one in written))
    denials = stock.denials(denied, ruled_out - stated, reader.labeler)
    return " ".join([*_statements(written, stated, reader.labeler), *denials]) or ALL_OPEN


def _statements(written: Iterable[Sentence], stated: frozenset[str], labeler: Labeler) -> list[str]:
    """The generator's own sentence for a finding if it says nothing else, or else a stock one."""
    sentences: list[str] = []
    sides: dict[str, set[str | None]] = {}
    for sentence in written:
        is_kept = sentence.asserts <= stated and _only_asserts(sentence)
        own = []
        for one in filter(is_asserted, sentence.mentions):
            said = sides.setdefault(one.label, set())
            is_new = not said or (one.side and said.isdisjoint([one.side, "bilateral"]))
            if one.label in stated and is_new:
                said.add(one.side)
                is_uncertain = one.status == UNCERTAIN
                own.append(
                    stock.plain_sentence(one.label, one.side, one.zone, is_uncertain, labeler)
                )
        sentences += [tokenization.readable(sentence.tokens)] if own and is_kept else own
    left_out = (name for name in labeler.diseases if name in stated and name not in sides)
    return sentences + [stock.plain_sentence(name, labeler=labeler) for name in left_out]


def _only_asserts(sentence: Sentence) -> bool:
    reassures = any(
        word.denied or word.text in NORMAL_WORDS or word.text in ("not", "otherwise", "negative")
        for word in words_of(sentence)
    )
    denies = sentence.denies or not all(map(is_asserted, sentence.mentions))
    return not (reassures or denies or unsupported_claims(sentence))
