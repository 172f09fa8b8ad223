"""What a sentence asserts that no classifier head checks.

The check fails closed: each word must be accounted for, by a mention of a disease, by a denial or
by a list of harmless words. So it catches claims that neither the labeler nor any list has met.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby

from radscribe.text.labeler import Mention
from radscribe.text.labeler.labels import DISEASES, SUPPORT_DEVICES
from radscribe.text.targets.claims.words import PLACES, SUPPORTED, Word, is_asserted, words_of
from radscribe.text.targets.sentences import Sentence
from radscribe.text.vocabulary import load

_BROKEN = load("targets/claims/grammar.toml").broken
_ALWAYS, _ASSERTED = (
    {word: kind for kind, words in table.items() for word in words.split()}
    for table in (SUPPORTED.always, SUPPORTED.asserted)
)
NORMAL_WORDS = SUPPORTED.normal
_PLACES = SUPPORTED.place | PLACES.side | PLACES.zone | PLACES.side_and_zone
_ANYWHERE = SUPPORTED.function | NORMAL_WORDS | SUPPORTED.anatomy | _PLACES | {",", ";"}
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
        return None if text in SUPPORTED.generic_device else _ASSERTED.get(text, "device")
    if text in _ASSERTED:
        return _ASSERTED[text]
    return None if _is_harmless(sentence, words, at) else _ABNORMALITY


def _is_bare(before: Word) -> bool:
    """Of "no significant change", unlike "no degenerative change"."""
    return before.text in SUPPORTED.function | SUPPORTED.quality or before.text == "acute"


def _is_harmless(sentence: Sentence, words: list[Word], at: int) -> bool:
    word = words[at]
    text = word.text
    if text == "not":  # of "the heart is not enlarged", and never of "the lungs are not clear"
        cued = any("not" in (m.cue or "").split() for m in sentence.mentions)
        return cued and NORMAL_WORDS.isdisjoint(later.text for later in words[at : at + 3])
    if text in _ANYWHERE or any(_is_phrase_of(mention, text) for mention in word.mentions):
        return True
    if word.mentions and text in SUPPORTED.state | SUPPORTED.quality | SUPPORTED.degree_of_normal:
        return True
    if text in SUPPORTED.after_finding:
        return at > 0 and bool(words[at - 1].mentions)
    if text in SUPPORTED.generic_device:
        return SUPPORT_DEVICES in sentence.asserts
    if text in SUPPORTED.quality and _leads_to_denial(words[at:]):
        return True
    if not sentence.asserts:
        return text in SUPPORTED.other_anatomy | SUPPORTED.degree_of_normal
    if text in SUPPORTED.other_anatomy:
        return _is_called_normal(words[at:])
    return text in SUPPORTED.quality | SUPPORTED.hedge


def _is_phrase_of(mention: Mention, text: str) -> bool:
    """A mention such as "heart and tortuous aorta are enlarged" also spans words of no disease."""
    spanned = mention.text.replace("-", " ").replace(",", " , ").split()
    return (SUPPORTED.function | SUPPORTED.joints).isdisjoint(spanned) or text in (
        spanned[0],
        spanned[-1],
    )


def _leads_to_denial(rest: list[Word]) -> bool:
    """The labeler follows a denial further than `Word.denied`: "no effusion, focal opacity"."""
    named = next((w for w in rest if w.mentions or w.text not in SUPPORTED.quality), None)
    return bool(named and named.mentions) and not _has_finding(rest)


def _is_called_normal(rest: list[Word]) -> bool:
    clause = next(_clauses(rest))
    return any(word.text in NORMAL_WORDS for word in clause) and not _has_finding(clause)


def _clauses(words: list[Word]) -> Iterator[list[Word]]:
    runs = groupby(words, lambda word: word.text in SUPPORTED.joints)
    return (list(run) for is_joint, run in runs if not is_joint)


def _has_finding(clause: list[Word]) -> bool:
    return any(is_asserted(mention) for word in clause for mention in word.mentions)


def _describes_another_part(clause: list[Word]) -> bool:
    """Harmless words can add up to a finding: "and small lungs", "with a right aortic arch"."""
    if any(word.mentions or word.denied or word.text in NORMAL_WORDS for word in clause):
        return False
    said = {word.text for word in clause}
    if said & SUPPORTED.other_anatomy and said & {"left", "right", "high"}:
        return True
    return bool(said & SUPPORTED.quality and said & (SUPPORTED.anatomy | SUPPORTED.other_anatomy))
