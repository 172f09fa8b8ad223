"""The regular forms of English words."""

import re

_BRITISH = (
    (re.compile(r"is(?=(?:e[sd]?|ing|ations?)$)"), "iz"),
    (re.compile(r"[ao]e(?=[^sd]|[sd].)"), "e"),
    (re.compile(r"our"), "or"),
    (re.compile(r"(?<=[ein])tre(?=s?$)"), "ter"),
    (re.compile(r"tred$"), "tered"),
)
# Shorter words are too easily respelt into others: Noel, Mae.
_SHORTEST_RESPELT = 6


def plural(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return f"{word[:-1]}ies"
    return f"{word}es" if re.search(r"(?:[sxz]|[cs]h|go)$", word) else f"{word}s"


def verb_forms(word: str) -> set[str]:
    if re.search(r"[^aeiou]y$", word):
        return {plural(word), f"{word[:-1]}ied", f"{word}ing"}
    stems = {word.removesuffix("e")}
    if word.endswith("ee"):
        return {plural(word), f"{word}d", f"{word}ing"}
    if re.search(r"[^aeiou][aeiou][bdglmnprt]$", word):  # spelling does not show the stress
        stems.add(word + word[-1])
    return {plural(word)} | {stem + ending for stem in stems for ending in ("ed", "ing")}


def adverb(word: str) -> str:
    if word.endswith("ic"):
        return f"{word}ally"
    if re.search(r"[^aeiou]le$", word):
        return f"{word[:-1]}y"
    return f"{word[:-1]}ily" if word.endswith("y") else f"{word}ly"


def american(word: str) -> str:
    """A British spelling as the word lists have it: "visualised", "oesophagus"."""
    if len(word) >= _SHORTEST_RESPELT:
        for british, spelling in _BRITISH:
            word = british.sub(spelling, word)
    return word
