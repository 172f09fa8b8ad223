"""Reads one sentence: cuts it into statements, and gathers their mentions and patterns."""

import re
from itertools import accumulate
from typing import NamedTuple

from radscribe.text.labeler import content, forms, lines
from radscribe.text.labeler.clauses import Hit
from radscribe.text.labeler.lexicon import CUES, PATTERNS, ROLES, DiseasePhrases
from radscribe.text.labeler.mentions import find_mentions
from radscribe.text.labeler.phrases import TOKEN, lower

# Some rules take quadratic time in a sentence's length, so longer sentences are cut into pieces.
MAX_WORDS = 150
_GAPS_AND_TOKENS = re.compile(f"({TOKEN.pattern})")
_CONTRACTION = re.compile(r"n't\b(?<!\bcan't)")
_PATTERN_OF = {word: name for name, words in PATTERNS.items() for word in words}


class SentenceLabels(NamedTuple):
    hits: list[tuple[int, int, Hit]]  # each with its span of characters within the sentence
    patterns: list[str]
    says_something: bool
    foreignness: float
    says_it_recurred: bool  # of the last finding in the sentence before


def read(sentence: str, diseases: DiseasePhrases) -> SentenceLabels:
    """Read a sentence without its full stop."""
    text = _CONTRACTION.sub(" nt", lower(sentence))  # of the same length, so that offsets hold
    text = forms.rewrite(text, diseases)
    if "\n" in text.strip():
        text = lines.mark_ends(text, sentence, diseases)
    hits: list[tuple[int, int, Hit]] = []
    patterns: list[str] = []
    at, recurred, describes = 0, False, False
    for statement in text.split(";"):
        pieces = _GAPS_AND_TOKENS.split(statement)
        words = ["not" if word == "nt" else word for word in pieces[1::2]]
        edges = list(accumulate(map(len, pieces), initial=at))
        for offset in range(0, len(words), MAX_WORDS):
            for hit in find_mentions([*words[offset : offset + MAX_WORDS], "."], diseases):
                start, end = edges[2 * (offset + hit.start) + 1], edges[2 * (offset + hit.end)]
                hits.append((start, end, hit))
        patterns += filter(None, map(_PATTERN_OF.get, words))
        if at == 0 and not hits:
            recurred = _says_it_recurred(words)
        describes = describes or bool(hits) or content.describes_image(words)
        at += len(statement) + 1
    return SentenceLabels(hits, patterns, describes, content.foreignness(sentence), recurred)


def _says_it_recurred(words: list[str]) -> bool:
    if CUES.pronouns.isdisjoint(words[:3]):
        return False
    found = ROLES.longest([*words, "."], 0, len(words) + 1)
    cues = {role for _, _, roles in found for role in roles if role.kind not in ("words", "joints")}
    return cues == {("recurred", "after")}
