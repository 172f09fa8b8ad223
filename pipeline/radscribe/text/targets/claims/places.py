"""Takes the side or the zone out of a sentence, for a model that cannot tell them."""

import re

from radscribe.text.targets.claims.support import NORMAL_WORDS, unsupported_claims
from radscribe.text.targets.claims.words import PLACES, is_asserted, words_of
from radscribe.text.targets.sentences import Sentence, SentenceReader
from radscribe.text.targets.stock import lung_place


def supported_form(
    sentence: Sentence, reader: SentenceReader, keep_side: bool, keep_zone: bool
) -> Sentence | None:
    """The sentence without the places that are not to be named, and with no unsupported claim.

    None if that would break its grammar or change its labels. A sentence that asserts nothing, or
    names no such place, is returned as it is, provided that it is supported.
    """
    banned = frozenset() if keep_side else PLACES.side | PLACES.side_and_zone
    if not keep_zone:
        banned |= PLACES.zone | PLACES.side_and_zone
    named = set(re.split(r"[ /-]", PLACES.no_place.sub("", " ".join(sentence.tokens))))
    form: Sentence | None = sentence
    if sentence.asserts and named & banned:
        # "The right lung is clear" would come to speak for both.
        is_mixed = not NORMAL_WORDS.isdisjoint(named) or any(
            (m.side or m.zone) and not is_asserted(m) for m in sentence.mentions
        )
        # Two findings may differ by their places alone.
        findings = list(filter(is_asserted, sentence.mentions))
        is_mixed = is_mixed or len(findings) > len(sentence.asserts)
        tokens = None if is_mixed else _without(sentence, banned, keep_side, keep_zone)
        form = reader.sentence(tokens) if tokens else None
    if form is None or unsupported_claims(form):
        return None
    asserted = (word.text for word in words_of(form) if any(map(is_asserted, word.mentions)))
    if not keep_side and not PLACES.two_sided.isdisjoint(asserted):
        return None
    return form if _labels(form, True, True) == _labels(sentence, keep_side, keep_zone) else None


def _without(
    sentence: Sentence, banned: frozenset[str], keep_side: bool, keep_zone: bool
) -> tuple[str, ...] | None:
    finding = next(filter(is_asserted, sentence.mentions))
    kept = lung_place(finding.side if keep_side else None, finding.zone if keep_zone else None)

    def shorten(phrase: re.Match[str]) -> str:
        return phrase[0] if banned.isdisjoint(phrase[0].split()) else f" {kept}"

    def before_noun(run: re.Match[str]) -> str:
        words = run[0].split()
        if banned.isdisjoint(words):
            return run[0]
        if keep_side and finding.side:
            return " bilateral" if finding.side == "bilateral" else f" {finding.side}-sided"
        if not keep_zone:
            return ""
        zone = (PLACES.zone_of.get(word, word) for word in words if word != "sided")
        return "".join(f" {word}" for word in zone if word not in banned)

    text = PLACES.phrase.sub(shorten, f" {' '.join(sentence.tokens)} ")
    text = PLACES.run.sub(before_noun, text)
    text = re.sub(r" an? (?=(\w))", lambda m: " an " if m[1] in "aeiou" else " a ", text)
    text = f" {' '.join(text.split())} "
    if PLACES.broken.search(text.replace(" , and ", " and ").replace(" , or ", " or ")):
        return None
    return tuple(text.split()) if banned.isdisjoint(re.split(r"[ /-]", text)) else None


def _labels(sentence: Sentence, side: bool, zone: bool) -> list[tuple[str | None, ...]]:
    side, zone = (keep or not sentence.asserts for keep in (side, zone))
    return [
        (m.label, m.status, m.severity, m.side if side else None, m.zone if zone else None)
        for m in sentence.mentions
    ]
