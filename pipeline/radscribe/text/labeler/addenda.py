"""An addendum overrules the mentions that it corrects."""

from dataclasses import replace

from radscribe.text.labeler.labels import NEGATIVE, SUPPORT_DEVICES, Mention
from radscribe.text.labeler.phrases import TOKEN, Phrases, lower
from radscribe.text.vocabulary import read_toml, word_sets

_TABLE = read_toml("labeler/vocabulary/corrections.toml")
_WORDS = word_sets(_TABLE)
_PHRASES: Phrases[str] = Phrases(_TABLE["phrases"].items())
_OTHER_SIDE = {"left": "right", "right": "left"}
VOID, REPLACING = "void", "replacing"


def corrections_in(sentence: str) -> set[str]:
    """The keys in corrections.toml of the sentence's phrases."""
    return {key for _, _, key in _PHRASES.every([*TOKEN.findall(lower(sentence)), "."])}


def amend(earlier: list[Mention], sentence: str, mentions: list[Mention]) -> list[Mention]:
    """What stands of a report's `earlier` mentions after an addendum's sentence, with its own."""
    words, corrections = TOKEN.findall(lower(sentence)), corrections_in(sentence)
    if VOID in corrections:
        return []
    sides = corrections & _OTHER_SIDE.keys()
    if len(sides) == 1 and all(mention.status == NEGATIVE for mention in mentions):
        return _moved(earlier, sides.pop(), {mention.label for mention in mentions})
    if not mentions:
        return [
            replace(old, status=NEGATIVE, cue="addendum") if old.label in corrections else old
            for old in earlier
        ]
    is_replacing = REPLACING in corrections and _WORDS["adding"].isdisjoint(words)
    for new in mentions:
        if new.status != NEGATIVE or _WORDS["narrowing"].isdisjoint(words):
            earlier = [kept for old in earlier if (kept := _what_stands(old, new, is_replacing))]
    return earlier + mentions


def _what_stands(old: Mention, new: Mention, is_replacing: bool) -> Mention | None:
    # Two devices are two findings, though they share a label.
    names = [set(mention.text.lower().split()) for mention in (old, new)]
    is_other_device = old.label == SUPPORT_DEVICES and not (
        names[0] <= names[1] or names[1] < names[0]
    )
    if old.label != new.label or is_other_device:
        return old
    if is_replacing and NEGATIVE not in (old.status, new.status) and new.side:
        return old if (old.side, old.status) == (new.side, new.status) else None
    is_elsewhere = {old.side, new.side} == {"left", "right"} or (
        old.zone and new.zone and old.zone != new.zone
    )
    if old.status == new.status or is_elsewhere:
        return old
    if old.side == "bilateral" and new.side in _OTHER_SIDE:
        return replace(old, side=_OTHER_SIDE[new.side])
    return None


def _moved(mentions: list[Mention], side: str, labels: set[str]) -> list[Mention]:
    """Put on `side` what was reported on the other: the `labels`, or else any disease."""
    labels = labels or {mention.label for mention in mentions} - {SUPPORT_DEVICES}
    return [
        replace(old, side=side)
        if old.label in labels and old.side == _OTHER_SIDE[side] and old.status != NEGATIVE
        else old
        for old in mentions
    ]
