"""Which words of a report a model may learn.

No pattern can describe every name, so the rule runs the other way: a word is kept only if it is
known as a word of reports, and a number only if it is a measurement or counts ribs or vertebrae.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from radscribe.text.deidentification.inflections import adverb, american, plural, verb_forms
from radscribe.text.labeler import Labeler
from radscribe.text.vocabulary import read_toml, word_sets

_LISTS = word_sets(read_toml("deidentification/vocabulary/allowed_words.toml"))
_WORDS = frozenset().union(
    *(_LISTS[key] for key in ("fixed", "nouns", "verbs", "adjectives", "numbers", "units")),
    map(plural, _LISTS["nouns"]),
    map(adverb, _LISTS["adjectives"]),
    *map(verb_forms, _LISTS["verbs"]),
)
_ALSO_NAMES = read_toml("deidentification/vocabulary/also_names.toml")
_NEIGHBOURS = word_sets(_ALSO_NAMES["neighbours"])
_NAMES = frozenset(_ALSO_NAMES["common"].split()) | _NEIGHBOURS.keys()
_DOUBTFUL = _NAMES | _LISTS["numbers"]
_SHORTEST_PREFIXED = 5

_NAME = "unreadablename"  # on no list, so it is removed like any other name
_TITLED = re.compile(
    rf"\b(?i:{'|'.join(_ALSO_NAMES['titles'].split())})\b\.? {{1,3}}(?:[A-Z]\.? {{1,3}})*[A-Z]\w+"
)
_CAPITALISED = re.compile(r"(?<=[^\W_]|,)([ \t]{1,3}\(?)([A-Z][a-z]+)\b(?!-| Ganz)")
_QUANTITY = r"\d{1,2}(?:\.\d)?"
_NUMBER = re.compile(rf"{_QUANTITY}(?:[-x]{_QUANTITY})?")
_MEASUREMENT = re.compile(rf"{_NUMBER.pattern}-?[cm]m")
_ORDINAL = re.compile(r"(?:(?:1st|2nd|3rd|(?:[4-9]|1[0-2])th)(?:-(?=.)|$)){1,2}")
_LEVEL = re.compile(r"(?:c[1-7]|t(?:1[0-2]|[1-9])|l[1-5])(?:[-/](?:[ctls]?[1-9]|t?1[0-2]))?")
_MARK = re.compile(r"[,;.]|_{2,}")
_JOINT = re.compile(r"[-/]")


def mask_names(report: str) -> str:
    """Makes unknown the known words that capitals or a title show to be names: "by Mark Small"."""

    def mask(found: re.Match[str]) -> str:
        return found[1] + _NAME if found[2].lower() in _NAMES else found[0]

    return _CAPITALISED.sub(mask, _TITLED.sub(_NAME, report))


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
            if _LISTS["numbers"].issuperset(tokens[at : at + 3]):
                kept[at : at + 3] = [False] * 3
        # The rest of a name or a date may look harmless: "Oduya Small", "the third of June".
        places = [at for at, word in enumerate(tokens) if word not in (",", "of")]
        for order in (places, places[::-1]):
            for before, at in pairwise(order):
                if not kept[before] and (tokens[at] in _DOUBTFUL or tokens[at][0].isdigit()):
                    kept[at] = False
        return kept

    def _known(self, token: str) -> bool:
        if self._is_word(token) or _MARK.fullmatch(token):
            return True
        *first, last = parts = _JOINT.split(token.removesuffix("'s"))
        if len(parts) > 2 and _LISTS["numbers"].issuperset(parts):
            return False
        known = [self._is_word(part) or part in _LISTS["prefixes"] for part in first]
        known.append(self._is_word(last) or (bool(first) and last == "like"))
        return all(ok or _has_neighbour(parts, at) for at, ok in enumerate(known))

    def _is_word(self, word: str) -> bool:
        if word in _NEIGHBOURS:
            return False
        if word in self._words or (word.isalpha() and word.startswith(self._stems)):
            return True
        spelt = american(word)
        rests = (spelt[len(one) :] for one in _LISTS["prefixes"] if spelt.startswith(one))
        return spelt in self._words or any(
            len(rest) >= _SHORTEST_PREFIXED and rest in self._words for rest in rests
        )


def _fits(tokens: Sequence[str], at: int) -> bool:
    """Whether the words around it show a number or a possible name to be clinical."""
    token = tokens[at]
    if _NUMBER.fullmatch(token):
        return _leads_to(tokens[at + 1 :], _NUMBER, _LISTS["units"])
    if _ORDINAL.fullmatch(token):
        return _leads_to(tokens[at + 1 :], _ORDINAL, _LISTS["counted"])
    if token == "x" and at and _NUMBER.fullmatch(tokens[at - 1]):
        return _fits(tokens, at - 1)
    speaks_for_itself = _MEASUREMENT.fullmatch(token) or _LEVEL.fullmatch(token)
    return bool(speaks_for_itself) or _has_neighbour(tokens, at)


def _leads_to(rest: Sequence[str], alike: re.Pattern[str], goals: frozenset[str]) -> bool:
    after_number = True
    for token in rest:
        if token in goals or (_MEASUREMENT.fullmatch(token) and not after_number):
            return True
        is_number = bool(alike.fullmatch(token))
        if (is_number and after_number) or not (is_number or token in _LISTS["between"]):
            break
        after_number = is_number
    return False


def _has_neighbour(words: Sequence[str], at: int) -> bool:
    beside = (*words[max(at - 1, 0) : at], *words[at + 1 : at + 2])
    return not _NEIGHBOURS.get(words[at].removesuffix("'s"), frozenset()).isdisjoint(beside)
