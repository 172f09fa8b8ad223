"""Finds and removes references to prior studies.

A model sees one study, so any comparison that it writes is a hallucination.
"""

from radscribe.text.vocabulary import load

_WORDING = load("history.toml")


def mentions_history(text: str) -> bool:
    """Whether the text refers to a prior study, as "unchanged" and "has resolved" do."""
    return bool(_WORDING.drop.search(" ".join(text.lower().split())))


def without_history(sentence: str) -> str | None:
    """A lower-case sentence without its references to priors; None if it cannot stand alone."""
    cut = " ".join(_WORDING.cut.sub(" ", sentence).split()).strip(" ,")
    has_words = any(map(str.isalnum, cut))  # A bullet or a bracket may be all that is left.
    is_broken = not has_words or (cut != sentence and _WORDING.no_predicate.search(cut))
    return None if is_broken or _WORDING.drop.search(cut) else cut
