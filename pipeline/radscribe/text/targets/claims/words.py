"""A sentence word by word: which mention each word is in, and whether it is denied."""

import re
from typing import NamedTuple

from radscribe.text.labeler import Mention
from radscribe.text.targets.sentences import Sentence
from radscribe.text.vocabulary import load

SUPPORTED = load("targets/claims/support.toml")
PLACES = load("targets/claims/places.toml")
_STARTS = [phrase.split() for phrase in SUPPORTED.denial_starts]
_OR = frozenset(["or", "nor"])
_WORD = re.compile(r"\w+(?:'s)?|[,;]")


class Word(NamedTuple):
    text: str
    mentions: tuple[Mention, ...]
    denied: bool
    """It is part of a denial, such as each word of "no adenopathy"."""


def words_of(sentence: Sentence) -> list[Word]:
    tokens = list(_WORD.finditer(sentence.text))
    words = []
    for token, denied in zip(tokens, _denied([token[0] for token in tokens]), strict=True):
        mentions = tuple(m for m in sentence.mentions if m.start <= token.start() < m.end)
        words.append(Word(token[0], mentions, denied and not any(map(is_asserted, mentions))))
    return words


def is_asserted(mention: Mention) -> bool:
    return mention.status != "negative"


def _denied(words: list[str]) -> list[bool]:
    """The labeler's own scope covers only its diseases. This one errs on the short side."""
    denied, is_open = [], False
    for at, word in enumerate(words):
        if any(words[at : at + len(start)] == start for start in _STARTS):
            is_open = True
        elif word in SUPPORTED.denial_ends:
            is_open = False
        elif word == "," and words[at - 1] != "acute":
            is_open = is_open and _closed_by_or(words[at:])
        denied.append(is_open)
    return denied


def _closed_by_or(rest: list[str]) -> bool:
    closers = (word for word in rest if word in SUPPORTED.denial_ends | _OR)
    return next(closers, None) in _OR
