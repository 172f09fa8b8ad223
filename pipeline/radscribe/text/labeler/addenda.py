"""An addendum overrules the mentions that it corrects."""

import re
from dataclasses import replace

from radscribe.text.labeler.labels import NEGATIVE, SUPPORT_DEVICES, Mention, findings_of
from radscribe.text.labeler.phrases import TOKEN, Phrases, lower
from radscribe.text.vocabulary import load

_CORRECTIONS = load("labeler/vocabulary/corrections.toml")
_PHRASES: Phrases[str] = Phrases(_CORRECTIONS.phrases.items())
_OTHER_SIDE = {"left": "right", "right": "left"}
_START = re.compile(r"[.:;]|\b(?:no|not|without|the)\b")
VOID = "void"


def corrections_in(sentence: str) -> set[str]:
    """The keys in corrections.toml of the sentence's phrases."""
    keys = (key for _, _, key in _PHRASES.every([*_words(sentence), "."]))
    return {name for key in keys for name in key.split(", ")}


def amend(
    earlier: list[Mention], mentions: list[Mention], sentence: str, report: str
) -> list[Mention]:
    """What stands of a report's `earlier` mentions after an addendum's sentence, with its own."""
    words, corrections = _words(sentence), corrections_in(sentence)
    if VOID in corrections:
        return mentions
    sides = corrections & _OTHER_SIDE.keys()
    if len(sides) == 1 and all(mention.status == NEGATIVE for mention in mentions):
        return _moved(earlier, sides.pop(), {mention.label for mention in mentions})
    if not mentions and _CORRECTIONS.excepting.isdisjoint(words):
        if "sole" in corrections and len(found := findings_of(earlier)) == 1:
            corrections |= found.keys()
        return [
            replace(old, status=NEGATIVE, cue="addendum") if old.label in corrections else old
            for old in earlier
        ]
    is_replacing = "replacing" in corrections and _CORRECTIONS.adding.isdisjoint(words)
    for new in mentions:
        standing = (_what_stands(old, new, is_replacing, report) for old in earlier)
        earlier = list(filter(None, standing))
    return earlier + mentions


def _words(text: str) -> list[str]:
    return TOKEN.findall(lower(text))


def _is_narrower(new: Mention, old: Mention, report: str) -> bool:
    """Whether a denial leaves room for what was reported: "no other nodule", "it has resolved"."""
    is_later = not _CORRECTIONS.later.isdisjoint((new.cue or "").split())
    return is_later or bool(_qualifiers(new, report) - _qualifiers(old, report))


def _qualifiers(mention: Mention, report: str) -> frozenset[str]:
    before = _START.split(lower(report[max(mention.start - 80, 0) : mention.start]))[-1]
    after = _words(report[mention.end : mention.end + 12])[:1]
    return _CORRECTIONS.narrowing.intersection(_words(before) + after)


def _what_stands(old: Mention, new: Mention, is_replacing: bool, report: str) -> Mention | None:
    # Two devices are two findings, though they share a label.
    shorter, longer = sorted((set(mention.text.lower().split()) for mention in (old, new)), key=len)
    if old.label != new.label or (old.label == SUPPORT_DEVICES and not shorter <= longer):
        return old
    if new.status == NEGATIVE and _is_narrower(new, old, report):
        return old
    if is_replacing and NEGATIVE not in (old.status, new.status) and new.side:
        return old if (old.side, old.status) == (new.side, new.status) else None
    is_other_zone = old.zone and new.zone and old.zone != new.zone
    if old.status == new.status or is_other_zone or {old.side, new.side} == {"left", "right"}:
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
