"""Finds and removes references to prior studies.

A model sees one study, so any comparison that it writes is a hallucination.
"""

import re
from importlib.resources import files


def _patterns() -> list[re.Pattern[str]]:
    text = files(__name__).joinpath("wording.txt").read_text(encoding="utf-8")
    parts = text.partition("[cut]\n")[2].split("[drop]\n")
    # A cut may begin at a comma, where there is no word boundary to require.
    return [
        re.compile(rf"(?:(?<!\w)|(?=,))(?:{'|'.join(part.strip().splitlines())})(?!\w)")
        for part in parts
    ]


_CUT, _DROP = _patterns()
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
