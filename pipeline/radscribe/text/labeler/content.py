"""Tells a normal report from text that only lacks findings: one that is pending, or not English."""

import re
import unicodedata
from itertools import filterfalse

from radscribe.text.labeler.phrases import Phrases
from radscribe.text.vocabulary import load

_TABLES = vars(load("labeler/vocabulary/content.toml"))
_FOREIGN = _TABLES.pop("foreign")
_PHRASES = Phrases(
    ((table, key), phrases) for table, lists in _TABLES.items() for key, phrases in lists.items()
)
_STATEMENTS = [
    {(table, key) for key in _TABLES[table]} for table in _TABLES.keys() - {"look_alikes"}
]
_WORD = re.compile(r"[^\W\d_]+")
_LAST_LATIN_LETTER = "\u024f"
_FOREIGN_SHARE = 1 / 6


def describes_image(words: list[str]) -> bool:
    """Whether a sentence without a finding calls something normal, or names a harmless mark."""
    matches = _PHRASES.longest([".", *words, "."], 0, len(words) + 2)
    kinds = {kind for _, _, kinds in matches for kind in kinds}
    return any(needed <= kinds for needed in _STATEMENTS)


def foreignness(sentence: str) -> float:
    """Its foreign words, less the share of them that is allowed. A report's sum is positive if the
    report is in another language, where "sin edema" would otherwise be read as edema."""
    words = _WORD.findall(unicodedata.normalize("NFC", sentence))
    count = sum(map(_FOREIGN.__contains__, map(str.lower, words)))
    count += sum(map(_has_foreign_letters, filterfalse(str.isascii, words)))
    return count - _FOREIGN_SHARE * len(words)


def _has_foreign_letters(word: str) -> bool:
    """An accent in a name, or in a short word such as "café", is at home in English."""
    return word[-1] > _LAST_LATIN_LETTER or (len(word) > 4 and not word.istitle())
