"""Reports as sentences and tokens, and back to readable text."""

import re
import unicodedata
from collections.abc import Iterable

# A full stop ends a sentence unless it is a decimal point.
_SENTENCE_END = re.compile(r"(?<!\d)\.|\.(?!\d)|[!?]")
_LIST_NUMBER = re.compile(r"(?:^|(?<=[.!?:\n]))[ \t]*\d{1,2}[.)](?=\s+[^\W\d])")
_TOKEN = re.compile(r"\d+(?:\.\d+)+|[^\W_]+(?:['/-][^\W_]+)*|[,;]|_{2,}")
_SENTENCE_START = re.compile(r"(?:^|(?<=\. ))[a-z]")
_PUNCTUATION = re.compile(r"[^\w\s-]|_")


def sentences(report: str) -> list[str]:
    """The report's sentences in lower case, without list numbers or full stops."""
    lowered = unicodedata.normalize("NFC", report).lower()
    parts = _SENTENCE_END.split(_LIST_NUMBER.sub(" ", lowered))
    return [" ".join(part.split()) for part in parts if any(c.isalnum() for c in part)]


def joined(texts: Iterable[str]) -> str:
    """Sections as one text, with a full stop between each and the next."""
    *first, last = [text for text in texts if text] or [""]
    return " ".join([*(f"{text.removesuffix('.')}." for text in first), last])


def metric_tokens(report: str) -> list[str]:
    """Tokens of the scoring protocol: no punctuation but hyphens and a stop after each sentence."""
    return [word for one in sentences(report) for word in (*_PUNCTUATION.sub("", one).split(), ".")]


def sentence_tokens(report: str) -> list[list[str]]:
    """What a generator learns to write. Commas stay, since the scope of a negation needs them."""
    return [[*_TOKEN.findall(one), "."] for one in sentences(report)]


def readable(tokens: Iterable[str]) -> str:
    """Generated tokens as sentences with capitals and attached punctuation."""
    joined = re.sub(r" ([.,;])", r"\1", " ".join(tokens))
    return _SENTENCE_START.sub(lambda first: first[0].upper(), joined)
