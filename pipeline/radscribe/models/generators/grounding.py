"""Makes a draft say what the classifier found, and nothing that no head has checked."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from radscribe.text.targets import claims
from radscribe.text.targets.findings import SEVERITIES, SIDES, STATUSES, ZONES
from radscribe.text.targets.sentences import Sentence, SentenceReader

Findings = Mapping[str, tuple[int, ...]]
"""Each disease to report, with its row of `targets.findings.Attributes`."""

NOTHING_FOUND = "No abnormality is identified."


def known_sentences(targets: Iterable[Sequence[str]]) -> tuple[int, ...]:
    """Checksums of the sentences in the training targets' tokens. A model folder must not hold
    the sentences themselves, since one that occurs once is a single patient's."""
    texts = (f"{' '.join(tokens)} " for tokens in targets)
    return tuple(sorted({_checksum(one) for text in texts for one in text.split(" . ")[:-1]}))


def _checksum(words: str) -> int:
    return zlib.crc32(words.encode())


class Grounding:
    def __init__(self, reader: SentenceReader, known: Iterable[int] | None = None) -> None:
        """A small decoder splices sentences in more ways than rules can tell, so given the `known`
        ones, any other is dropped."""
        self._reader, self._known = reader, None if known is None else frozenset(known)
        self._supported = lru_cache(50_000)(claims.supported_form)

    def __call__(
        self, written: Iterable[Sentence], spare: Iterable[Sentence], findings: Findings
    ) -> list[Sentence]:
        """The `written` sentences that the findings support. A finding that these leave out gets
        the first `spare` sentence that reports it, or else a stock one."""
        own = [form for one in written if (form := self._supported_form(one, findings))]
        others = (self._supported_form(one, findings) for one in spare)
        stock = (
            self._reader.stock(disease, SIDES[side], ZONES[zone], STATUSES[status] == "uncertain")
            for disease, (status, side, zone, _) in findings.items()
        )
        kept: list[Sentence] = []
        for sentence in (*own, *filter(None, others)):
            said = {disease for one in kept for disease in one.asserts}
            if sentence.asserts and said.isdisjoint(sentence.asserts) and _fits(sentence, kept):
                kept.append(sentence)
        said = {disease for one in kept for disease in one.asserts}
        kept += [one for one in stock if said.isdisjoint(one.asserts)]
        for sentence in own:
            if not sentence.asserts and _fits(sentence, kept):
                kept.append(sentence)
        return self._reader.arrange(kept) or [self._reader.parse(NOTHING_FOUND)]

    def changes(self, written: Sequence[Sentence], findings: Findings) -> int:
        """How many sentences grounding would drop, and how many findings it would have to add."""
        kept = [one for one in written if self._supported_form(one, findings)]
        said = {disease for one in kept for disease in one.asserts}
        return len(written) - len(kept) + len(findings.keys() - said)

    def _supported_form(self, sentence: Sentence, findings: Findings) -> Sentence | None:
        if not sentence.asserts <= findings.keys() or not sentence.denies.isdisjoint(findings):
            return None
        if self._known is not None and _checksum(" ".join(sentence.tokens[:-1])) not in self._known:
            return None
        rows = [findings[disease] for disease in sentence.asserts]
        keep_side, keep_zone = (all(row[place] for row in rows) for place in (1, 2))
        form = self._supported(sentence, self._reader, keep_side, keep_zone)
        if form is None or claims.contradict(form, form):
            return None
        for mention in form.mentions:
            if mention.status != "negative" and mention.label in findings:
                _, side, zone, severity = findings[mention.label]
                agrees = mention.side in (None, SIDES[side]) and mention.zone in (None, ZONES[zone])
                if not agrees or mention.severity not in (None, SEVERITIES[severity]):
                    return None
        return form


@lru_cache(200_000)
def clash(one: Sentence, other: Sentence) -> bool:
    # These are two labels, but a reader takes the denial for a denial of the opacity.
    confusing = any(
        "Airspace Opacity" in first.asserts and "Consolidation" in second.denies
        for first, second in ((one, other), (other, one))
    )
    return confusing or claims.contradict(one, other) or claims.repeat(one, other)


def _fits(sentence: Sentence, others: Iterable[Sentence]) -> bool:
    return not any(clash(sentence, other) for other in others)
