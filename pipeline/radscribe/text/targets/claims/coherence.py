"""Whether a report contradicts itself, or says a thing twice."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, combinations_with_replacement, permutations

from radscribe.text.labeler.labels import SUPPORT_DEVICES
from radscribe.text.targets.claims.words import SUPPORTED, is_asserted, words_of
from radscribe.text.targets.sentences import Sentence
from radscribe.text.vocabulary import load


def _whole(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


_RULES = load("targets/claims/coherence.toml")
_NORMAL = {part: _whole(pattern) for part, pattern in _RULES.normal.items()}
_NOTHING_ACUTE = {part: _whole(pattern) for part, pattern in _RULES.nothing_acute.items()}
_FINDINGS = {name: _whole(entry["words"]) for name, entry in _RULES.findings.items()}


@dataclass(frozen=True)
class _Finding:
    name: str
    side: str | None = None
    zone: str | None = None

    def overlaps(self, other: "_Finding") -> bool:
        return (
            self.name == other.name
            and {self.side, other.side} != {"left", "right"}
            and (self.zone == other.zone or not (self.zone and other.zone))
        )


@dataclass(frozen=True)
class _Content:
    words: frozenset[str]
    asserted: frozenset[_Finding]
    denied: frozenset[_Finding]
    """What it denies by name, and the parts that it calls normal."""
    excluded: frozenset[_Finding]
    """All that it rules out, as "the lungs are clear" rules out an opacity."""
    qualified: frozenset[tuple[str, _Finding]]
    """Findings with the word that narrows them: "no large effusion"."""
    has_exception: bool
    is_old: bool


def contradicts(report: Iterable[Sentence]) -> bool:
    """Whether it asserts something that it also denies."""
    return any(contradict(*pair) for pair in combinations_with_replacement(report, 2))


def repeats(report: Iterable[Sentence]) -> bool:
    """Whether it says something twice, in the same words or in others."""
    return any(repeat(*pair) for pair in combinations(report, 2))


def contradict(one: Sentence, other: Sentence) -> bool:
    """Whether either of two sentences asserts what the other denies."""
    first, second = _content(one), _content(other)
    return _denies(first, second) or _denies(second, first)


def repeat(one: Sentence, other: Sentence) -> bool:
    """Whether both deny one thing or call one part normal, or one adds no finding to the other."""
    first, second = _content(one), _content(other)
    if first.words == second.words or any(_among(first.denied, second.denied)):
        return True
    either_order = permutations([first.asserted, second.asserted])
    return any(some and all(_among(some, more)) for some, more in either_order)


def _among(some: frozenset[_Finding], others: frozenset[_Finding]) -> list[bool]:
    return [any(map(one.overlaps, others)) for one in some]


def _denies(denial: _Content, claim: _Content) -> bool:
    if not claim.asserted or denial.has_exception:
        return False
    if "acute" in denial.words and claim.is_old:
        return False
    excluded = denial.excluded - {one for word, one in denial.qualified if word not in claim.words}
    return any(_among(claim.asserted, excluded))


@lru_cache(100_000)
def _content(sentence: Sentence) -> _Content:
    text, words = sentence.text, words_of(sentence)
    content = frozenset(w.text for w in words if w.text not in SUPPORTED.function or w.denied)
    sides = content & {"left", "right"}
    side = min(sides) if len(sides) == 1 else None

    def outside_labeler(denied: bool) -> set[_Finding]:
        said = " ".join(word.text if word.denied == denied else "|" for word in words)
        return {_Finding(name, side) for name, named in _FINDINGS.items() if named.search(said)}

    asserted, denied, qualified = outside_labeler(False), outside_labeler(True), set()
    for mention in sentence.mentions:
        # Two devices are two findings, though they share a label.
        name = mention.text if mention.label == SUPPORT_DEVICES else mention.label
        finding = _Finding(name, mention.side, mention.zone)
        (asserted if is_asserted(mention) else denied).add(finding)
        if qualifier := _RULES.qualifier.search(text[: mention.start]):
            qualified.add((qualifier[1], finding))

    normal = {part for part, pattern in _NORMAL.items() if pattern.search(text)}
    implied = {name for name, entry in _RULES.findings.items() if entry.get("part") in normal}
    implied |= sentence.denies - {mention.label for mention in sentence.mentions}
    normal |= {part for part, pattern in _NOTHING_ACUTE.items() if pattern.search(text)}
    named = {one for one in denied if one.name not in sentence.asserts or one.side}
    return _Content(
        words=content,
        asserted=frozenset(asserted),
        denied=frozenset(denied | {_Finding(f"normal {part}", side) for part in normal}),
        excluded=frozenset(named | {_Finding(name, side) for name in implied}),
        qualified=frozenset(qualified),
        has_exception=bool(_RULES.exception.search(text)),
        is_old=bool(_RULES.old.search(text)),
    )
