"""Finds and removes references to prior studies.

A model sees one study, so any comparison that it writes is a hallucination.
"""

import re

from radscribe.text.vocabulary import read_lines

_LINES = read_lines("history/wording.txt")
_DROP_AT = _LINES.index("[drop]")
# A cut may begin at a comma, where there is no word boundary to require.
_CUT, _DROP = (
    re.compile(rf"(?:(?<!\w)|(?=,))(?:{'|'.join(part)})(?!\w)")
    for part in (_LINES[1:_DROP_AT], _LINES[_DROP_AT + 1 :])
)
_NO_PREDICATE = re.compile(r"\b(?:is|are|appears?|remains?|and|with|of|grossly)$")


def mentions_history(text: str) -> bool:
    """Whether the text refers to a prior study, as "unchanged" and "has resolved" do."""
    return bool(_DROP.search(" ".join(text.lower().split())))


def without_history(sentence: str) -> str | None:
    """A lower-case sentence without its references to priors; None if it cannot stand alone."""
    cut = " ".join(_CUT.sub(" ", sentence).split()).strip(" ,")
    has_words = any(map(str.isalnum, cut))  # A bullet or a bracket may be all that is left.
    if not has_words or _DROP.search(cut) or (cut != sentence and _NO_PREDICATE.search(cut)):
        return None
    return cut
