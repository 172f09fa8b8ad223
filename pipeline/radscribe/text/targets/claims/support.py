"""What a sentence asserts that no classifier head checks.

The check fails closed: each word must be accounted for, by a mention of a disease, by a denial or
by a list of harmless words. So it catches claims that neither the labeler nor any list has met.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from radscribe.text.labeler import Mention
from radscribe.text.labeler.labels import DISEASES, SUPPORT_DEVICES
from radscribe.text.targets.claims.words import Word, is_asserted, words_of
from radscribe.text.targets.sentences import Sentence
from radscribe.text.vocabulary import read_toml, word_sets

_GRAMMAR = read_toml("targets/claims/grammar.toml")
_CLASSES = {name: "|".join(words.split()) for name, words in _GRAMMAR["classes"].items()}
_BROKEN = re.compile(rf"(?<!\S)(?:{'|'.join(_GRAMMAR['broken']).format_map(_CLASSES)})(?!\S)")
"""A sentence that is cut short, or spliced from two. A report's terse style is not broken."""

_VOCABULARY = read_toml("targets/claims/support.toml")
_LISTS = word_sets(_VOCABULARY["supported"]) | word_sets(read_toml("targets/claims/places.toml"))
_ALWAYS, _ASSERTED = (
    {word: kind for kind, words in _VOCABULARY[table].items() for word in words.split()}
    for table in ("always", "asserted")
)
_PLACES = _LISTS["place"] | _LISTS["side"] | _LISTS["zone"] | _LISTS["side_and_zone"]
NORMAL_WORDS = _LISTS["normal"]
FUNCTION_WORDS = _LISTS["function"]
_ANYWHERE = FUNCTION_WORDS | NORMAL_WORDS | _LISTS["anatomy"] | _PLACES | {",", ";"}
_JOINTS = frozenset([",", ";", "and", "with", "but"])
_ABNORMALITY = "abnormality"


@lru_cache(100_000)
def unsupported_claims(sentence: Sentence) -> frozenset[str]:
    """The kinds of unchecked claim in a sentence. It is supported if there are none.

    The kinds are device, operation, measurement, age, comparison, view and recommendation;
    abnormality, for any other word that is not accounted for; and fragment, if it is broken
    or states nothing.
    """
    words = words_of(sentence)
    kinds = {kind for at in range(len(words)) if (kind := _kind(sentence, words, at))}
    has_own_head = not sentence.asserts <= set(DISEASES)
    names_another = sentence.other_abnormalities and not has_own_head
    if names_another or any(map(_describes_another_part, _clauses(words))):
        kinds.add(_ABNORMALITY)
    states = any(word.mentions or word.denied or word.text in NORMAL_WORDS for word in words)
    if _BROKEN.search(" ".join(sentence.tokens).removesuffix(" .")) or not (kinds or states):
        kinds.add("fragment")
    return frozenset(kinds)


def _kind(sentence: Sentence, words: list[Word], at: int) -> str | None:
    word = words[at]
    text = word.text
    if any(m.label not in DISEASES for m in word.mentions):  # the user's disease has a head
        return None
    if text in _ALWAYS:
        return _ALWAYS[text]
    if any(map(str.isdigit, text)):
        return "measurement"
    if text in ("change", "changes") and word.denied and _is_bare(words[at - 1]):
        return "comparison"
    if word.denied:
        return None
    if any(m.label == SUPPORT_DEVICES for m in word.mentions):
        return None if text in _LISTS["generic_device"] else _ASSERTED.get(text, "device")
    if text in _ASSERTED:
        return _ASSERTED[text]
    return None if _is_harmless(sentence, words, at) else _ABNORMALITY


def _is_bare(before: Word) -> bool:
    """Of "no significant change", unlike "no degenerative change"."""
    return before.text in FUNCTION_WORDS | _LISTS["quality"] or before.text == "acute"


def _is_harmless(sentence: Sentence, words: list[Word], at: int) -> bool:
    word = words[at]
    text = word.text
    if text == "not":  # of "the heart is not enlarged", and never of "the lungs are not clear"
        cued = any("not" in (m.cue or "").split() for m in sentence.mentions)
        return cued and NORMAL_WORDS.isdisjoint(later.text for later in words[at : at + 3])
    if text in _ANYWHERE or any(_is_phrase_of(mention, text) for mention in word.mentions):
        return True
    if word.mentions and text in _LISTS["state"] | _LISTS["quality"] | _LISTS["degree_of_normal"]:
        return True
    if text in _LISTS["after_finding"]:
        return at > 0 and bool(words[at - 1].mentions)
    if text in _LISTS["generic_device"]:
        return SUPPORT_DEVICES in sentence.asserts
    if text in _LISTS["quality"] and _leads_to_denial(words[at:]):
        return True
    if not sentence.asserts:
        return text in _LISTS["other_anatomy"] | _LISTS["degree_of_normal"]
    if text in _LISTS["other_anatomy"]:
        return _is_called_normal(words[at:])
    return text in _LISTS["quality"] | _LISTS["hedge"]


def _is_phrase_of(mention: Mention, text: str) -> bool:
    """A mention such as "heart and tortuous aorta are enlarged" also spans words of no disease."""
    spanned = mention.text.replace("-", " ").replace(",", " , ").split()
    return (FUNCTION_WORDS | _JOINTS).isdisjoint(spanned) or text in (spanned[0], spanned[-1])


def _leads_to_denial(rest: list[Word]) -> bool:
    """The labeler follows a denial further than `Word.denied`: "no effusion, focal opacity"."""
    named = next(
        (word for word in rest if word.mentions or word.text not in _LISTS["quality"]), None
    )
    return bool(named and named.mentions) and not _has_finding(rest)


def _is_called_normal(rest: list[Word]) -> bool:
    clause = next(_clauses(rest))
    return any(word.text in NORMAL_WORDS for word in clause) and not _has_finding(clause)


def _clauses(words: list[Word]) -> Iterator[list[Word]]:
    return (list(run) for joint, run in groupby(words, lambda w: w.text in _JOINTS) if not joint)


def _has_finding(clause: list[Word]) -> bool:
    return any(is_asserted(mention) for word in clause for mention in word.mentions)


def _describes_another_part(clause: list[Word]) -> bool:
    """Harmless words can add up to a finding: "and small lungs", "with a right aortic arch"."""
    if any(word.mentions or word.denied or word.text in NORMAL_WORDS for word in clause):
        return False
    said = {word.text for word in clause}
    if said & _LISTS["other_anatomy"] and said & {"left", "right", "high"}:
        return True
    return bool(said & _LISTS["quality"] and said & (_LISTS["anatomy"] | _LISTS["other_anatomy"]))
