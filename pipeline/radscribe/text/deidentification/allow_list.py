"""Which words of a report a model may learn.

No pattern can describe every name, so the rule runs the other way: a word is kept only if it is
known as a word of reports, and a number only if it is a measurement or counts ribs or vertebrae.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from radscribe.text.labeler import Labeler
from radscribe.text.vocabulary import load

_LISTS = load("deidentification/vocabulary/allowed_words.toml")
_INFLECTIONS = load("deidentification/vocabulary/inflections.toml")
_ALSO_NAMES = load("deidentification/vocabulary/also_names.toml")
_NEIGHBOURS = {name: frozenset(words.split()) for name, words in _ALSO_NAMES.neighbours.items()}
_NAMES = _ALSO_NAMES.common.union(_NEIGHBOURS)
_DOUBTFUL = _NAMES | _LISTS.numbers
_SHORTEST_PREFIXED = 5
_SHORTEST_RESPELT = 6  # Shorter words are too easily respelt into others: Noel, Mae.
_NAME = "unreadablename"  # on no list, so it is removed like any other name


def _inflected(word: str, form: str) -> str:
    for ending, replacement in _INFLECTIONS.forms[form]:
        if match := re.search(ending, word):
            return word[: match.start()] + match.expand(replacement)
    return word


def _american(word: str) -> str:
    for british, spelling in _INFLECTIONS.american.items():
        word = re.sub(british, spelling, word)
    return word


_WORDS = {*_LISTS.fixed, *_LISTS.numbers, *_LISTS.units} | {
    spelling
    for kind, forms in _INFLECTIONS.takes.items()
    for word in getattr(_LISTS, kind)
    for spelling in (word, *(_inflected(word, form) for form in forms))
}


def mask_names(report: str) -> str:
    """Makes unknown the known words that capitals or a title show to be names: "by Mark Small"."""

    def mask(found: re.Match[str]) -> str:
        return found[1] + _NAME if found[2].lower() in _NAMES else found[0]

    return _ALSO_NAMES.capitalised.sub(mask, _ALSO_NAMES.titled.sub(_NAME, report))


class AllowList:
    """The built-in words, and those of a labeler's phrases, which include a workspace's own."""

    def __init__(self, labeler: Labeler) -> None:
        phrases = list(labeler.phrases)
        words = {word for phrase, _, _ in phrases for word in phrase}
        self._stems = tuple({phrase[-1] for phrase, _, open_ended in phrases if open_ended})
        self._words = _WORDS | {word for word in words if len(word) > 1 and word[0].isalpha()}
        self._is_known = lru_cache(100_000)(self._known)

    def is_allowed(self, word: str) -> bool:
        """Whether a word is safe by itself. Numbers and words such as "may" never are."""
        return self._is_known(word.lower())

    def allowed(self, tokens: Sequence[str]) -> list[bool]:
        """For each token of a lower-case sentence, whether it may stay where it stands."""
        kept = [self._is_known(word) or _fits(tokens, at) for at, word in enumerate(tokens)]
        for at in range(len(tokens) - 2):
            if _LISTS.numbers.issuperset(tokens[at : at + 3]):
                kept[at : at + 3] = [False] * 3
        # The rest of a name or a date may look harmless: "Oduya Small", "the third of June".
        places = [at for at, word in enumerate(tokens) if word not in (",", "of")]
        for order in (places, places[::-1]):
            for before, at in pairwise(order):
                if not kept[before] and (tokens[at] in _DOUBTFUL or tokens[at][0].isdigit()):
                    kept[at] = False
        return kept

    def _known(self, token: str) -> bool:
        if self._is_word(token) or _LISTS.mark.fullmatch(token):
            return True
        *first, last = parts = re.split("[-/]", token.removesuffix("'s"))
        if len(parts) > 2 and _LISTS.numbers.issuperset(parts):
            return False
        known = [self._is_word(part) or part in _LISTS.prefixes for part in first]
        known.append(self._is_word(last) or (bool(first) and last == "like"))
        return all(ok or _has_neighbour(parts, at) for at, ok in enumerate(known))

    def _is_word(self, word: str) -> bool:
        if word in _NEIGHBOURS:
            return False
        if word in self._words or (word.isalpha() and word.startswith(self._stems)):
            return True
        spelt = _american(word) if len(word) >= _SHORTEST_RESPELT else word
        rests = (spelt.removeprefix(prefix) for prefix in _LISTS.prefixes)
        readings = [spelt, *(rest for rest in rests if len(rest) >= _SHORTEST_PREFIXED)]
        return not self._words.isdisjoint(readings)


def _fits(tokens: Sequence[str], at: int) -> bool:
    """Whether the words around it show a number or a possible name to be clinical."""
    token = tokens[at]
    if _LISTS.number.fullmatch(token):
        return _leads_to(tokens[at + 1 :], _LISTS.number, _LISTS.units)
    if _LISTS.ordinal.fullmatch(token):
        return _leads_to(tokens[at + 1 :], _LISTS.ordinal, _LISTS.counted)
    if token == "x" and at and _LISTS.number.fullmatch(tokens[at - 1]):
        return _fits(tokens, at - 1)
    speaks_for_itself = _LISTS.measurement.fullmatch(token) or _LISTS.spinal_level.fullmatch(token)
    return bool(speaks_for_itself) or _has_neighbour(tokens, at)


def _leads_to(rest: Sequence[str], alike: re.Pattern[str], goals: frozenset[str]) -> bool:
    after_number = True
    for token in rest:
        if token in goals or (_LISTS.measurement.fullmatch(token) and not after_number):
            return True
        is_number = bool(alike.fullmatch(token))
        if (is_number and after_number) or not (is_number or token in _LISTS.between):
            break
        after_number = is_number
    return False


def _has_neighbour(words: Sequence[str], at: int) -> bool:
    beside = (*words[max(at - 1, 0) : at], *words[at + 1 : at + 2])
    return not _NEIGHBOURS.get(words[at].removesuffix("'s"), frozenset()).isdisjoint(beside)
