"""Whether a sentence is broken."""

import re

from radscribe.text.targets.claims.words import vocabulary
from radscribe.text.targets.sentences import Sentence

_RULES = vocabulary("grammar")
_CLASSES = {name: "|".join(words.split()) for name, words in _RULES["classes"].items()}
_BROKEN = re.compile(rf"(?<!\S)(?:{'|'.join(_RULES['broken']).format_map(_CLASSES)})(?!\S)")


def is_broken(sentence: Sentence) -> bool:
    """Whether it is cut short, or spliced from two. A report's terse style is not broken."""
    return bool(_BROKEN.search(" ".join(sentence.tokens).removesuffix(" .")))
