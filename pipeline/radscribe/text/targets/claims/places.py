"""Takes the side or the zone out of a sentence, for a model that cannot tell them."""

import re

from radscribe.text.targets.claims.support import NORMAL_WORDS, unsupported_claims
from radscribe.text.targets.claims.words import is_asserted, words_of
from radscribe.text.targets.sentences import Sentence, SentenceReader
from radscribe.text.targets.stock import lung_place
from radscribe.text.vocabulary import read_toml, word_sets

_PLACES = read_toml("targets/claims/places.toml")
_WORDS = word_sets(_PLACES)
_SIDES, _ZONES, _BOTH = _WORDS["side"], _WORDS["zone"], _WORDS["side_and_zone"]
_PLACE = "|".join(sorted(_SIDES | _ZONES | _BOTH))
_PLACE_OR_NOUN = "|".join([_PLACE, "sided", *sorted(_WORDS["nouns"])])
_PREPOSITION = "|".join(_PLACES["prepositions"].split())
_AFTER = "|".join([r"[.,;]", r"\w+ing", *_PLACES["after"].split()])
# "... in the left lower lobe", and "left lower lobe ..." before what it describes.
_PHRASE = re.compile(rf" (?:{_PREPOSITION})(?: the)?(?: (?:{_PLACE_OR_NOUN}))+(?= (?:{_AFTER}) )")
_RUN = re.compile(
    rf" (?:{_PLACE})(?: (?:{_PLACE_OR_NOUN}))*+"
    rf"(?= (?:(?!(?:{_AFTER}|and|or) )|scarring |thickening ))| bilaterally(?= )"
)
_NO_PLACE = re.compile(r"\bupper (?=limits?\b|normal\b)")
# What taking words out can leave behind.
_BROKEN = re.compile(
    r"^ (?:and|or|to|,) | (?:a|an|the|is|are|be|and|or|in|at|of|on|to|with|,) (?:[.,;]|and|or) "
    r"| (?:a|an|the) (?:is|are|in|at|of|on|with) | (?:sided|side) "
    r"|(?<!upper)(?<!middle)(?<!mid)(?<!lower)(?<!lung) (?:lobes?|zones?) "
)
_TWO_SIDED = frozenset(["effusions", "pneumothoraces"])
"""These plurals say that there are two sides."""


def supported_form(
    sentence: Sentence, reader: SentenceReader, keep_side: bool, keep_zone: bool
) -> Sentence | None:
    """The sentence without the places that are not to be named, and with no unsupported claim.

    None if that would break its grammar or change its labels. A sentence that asserts nothing, or
    names no such place, is returned as it is, provided that it is supported.
    """
    banned = frozenset[str]().union(
        () if keep_side else _SIDES | _BOTH, () if keep_zone else _ZONES | _BOTH
    )
    named = set(re.split(r"[ /-]", _NO_PLACE.sub("", " ".join(sentence.tokens))))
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
    if not keep_side and any(
        w.text in _TWO_SIDED and any(map(is_asserted, w.mentions)) for w in words_of(form)
    ):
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
        zone = (_PLACES["zone_of"].get(word, word) for word in words if word != "sided")
        return "".join(f" {word}" for word in zone if word not in banned)

    text = _PHRASE.sub(shorten, f" {' '.join(sentence.tokens)} ")
    text = _RUN.sub(before_noun, text)
    text = re.sub(r" an? (?=(\w))", lambda m: " an " if m[1] in "aeiou" else " a ", text)
    text = f" {' '.join(text.split())} "
    if _BROKEN.search(text.replace(" , and ", " and ").replace(" , or ", " or ")):
        return None
    return tuple(text.split()) if banned.isdisjoint(re.split(r"[ /-]", text)) else None


def _labels(sentence: Sentence, side: bool, zone: bool) -> list[tuple[str | None, ...]]:
    side, zone = (keep or not sentence.asserts for keep in (side, zone))
    return [
        (m.label, m.status, m.severity, m.side if side else None, m.zone if zone else None)
        for m in sentence.mentions
    ]
