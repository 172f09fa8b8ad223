"""Loads the built-in vocabulary and the user's phrase files into tries."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from radscribe.core.errors import InputError
from radscribe.core.tables import decode
from radscribe.text.labeler.labels import CHEXPERT_NAMES, DISEASES, NEGATIVE, POSITIVE, UNCERTAIN
from radscribe.text.labeler.phrases import Phrases, sentence_end, spellings

T = TypeVar("T")

VOCABULARY = Path(__file__).parent / "vocabulary"


class Role(NamedTuple):
    """What a phrase of cues.toml does: its table, and its key there."""

    kind: str
    name: str


class Unmention(NamedTuple):
    """A phrase that looks like a mention of `label` and is not, such as "pericardial effusion"."""

    label: str


@dataclass(frozen=True, eq=False)
class Statement:
    """An entry of statements.toml. The states' values are statuses."""

    label: str
    states: Phrases[str]
    fillers: frozenset[str]
    yields_to: frozenset[str]


@dataclass(frozen=True, eq=False)
class Site:
    """An entry of sites.toml. A place's value is true if the label applies in that organ."""

    places: Phrases[bool]
    needs_here: bool


def read_toml(name: str) -> dict[str, Any]:
    return tomllib.loads((VOCABULARY / f"{name}.toml").read_text(encoding="utf-8"))


def trie(groups: Iterable[tuple[T, Iterable[str]]]) -> Phrases[T]:
    found: Phrases[T] = Phrases()
    for value, phrases in groups:
        _add(found, value, phrases)
    return found


def _add(found: Phrases[T], value: T, phrases: Iterable[str]) -> None:
    for phrase in phrases:
        for words in spellings(phrase):
            found.add(words, value)


class Grammar:
    """The fixed vocabulary: cues, statements, sites, modifiers and description patterns."""

    def __init__(self) -> None:
        cues = read_toml("cues")
        self.abbreviations: list[str] = cues.pop("abbreviations").split()
        self.sentence_end = sentence_end(self.abbreviations)
        self.placeholders = frozenset(cues.pop("placeholders").split())
        self.adjectives = frozenset(cues.pop("adjectives").split())
        self.broad = frozenset(cues.pop("broad").split())
        self.removals = frozenset(cues.pop("removals").split())
        self.faults = frozenset(cues.pop("faults").split())
        self.pronouns = frozenset(cues.pop("pronouns").split())
        self.symbols: dict[str, str] = cues.pop("symbols")
        self.answers = trie(cues.pop("answers").items())
        self.lines = {name: frozenset(words.split()) for name, words in read_toml("lines").items()}
        self.roles = trie(
            (Role(kind, name), phrases)
            for kind, table in cues.items()
            for name, phrases in table.items()
        )

        statements = read_toml("statements")
        self.subjects = {
            _statement(entry, statements["fillers"]): entry["subjects"]
            for entry in statements["statement"]
        }

        self.sites: dict[tuple[str, ...], Site] = {}
        for entry in read_toml("sites")["site"]:
            places = trie([(True, entry["here"]), (False, entry.get("elsewhere", ()))])
            site = Site(places, entry.get("needs_here", False))
            for phrase in entry["words"]:
                self.sites |= {(entry["label"], *words): site for words in spellings(phrase)}

        modifiers = read_toml("modifiers")
        groups = {
            (attribute, value): phrases
            for attribute in ("side", "zone", "severity")
            for value, phrases in modifiers[attribute].items()
        }
        self.modifiers = trie([*groups.items(), (("neutral", ""), modifiers["neutral"])])
        self.modifier_fillers = frozenset(modifiers["fillers"].split())
        self.midline = frozenset(modifiers["midline"])
        self.independent = self.midline | frozenset(modifiers["independent"])
        self.pleural = frozenset(modifiers["pleural"])

        patterns = read_toml("patterns")
        self.patterns = tuple(patterns)
        self.pattern_of = {word: name for name in patterns for word in patterns[name].split()}


grammar = cache(Grammar)


def _statement(entry: dict[str, Any], fillers: str) -> Statement:
    states = trie((status, entry.get(status, ())) for status in (POSITIVE, UNCERTAIN, NEGATIVE))
    between = frozenset(fillers.split() + entry.get("fillers", "").split())
    return Statement(entry["label"], states, between, frozenset(entry.get("yields_to", ())))


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class DiseasePhrases:
    """The diseases' names, the phrases that mention them and the look-alikes that do not."""

    def __init__(self, mention_dir: Path | None, unmention_dir: Path | None) -> None:
        self._names = {_key(name): name for name in DISEASES}
        self._names |= {_key(theirs): ours for ours, theirs in CHEXPERT_NAMES.items()}
        self.phrases: Phrases[str | Statement | Unmention] = trie(grammar().subjects.items())
        for symbol, label in grammar().symbols.items():
            self.phrases.add([symbol], label)
        for folder, meaning in (("mention", str), ("unmention", Unmention)):
            for path in _files(VOCABULARY / folder):
                label = self._names[_key(path.stem)]
                for words in _read_phrases(path, path.read_text(encoding="utf-8")):
                    self.phrases.add(words, meaning(label))
        for path in _files(mention_dir):
            self._add_mentions(path)
        for path in _files(unmention_dir):
            self._add_unmentions(path)
        tables = read_toml("other_abnormalities")
        others = tables["phrases"]
        # One that the user has made a disease is no longer outside the labels.
        self.others = tuple(
            name for name in others if _key(re.sub("^an? ", "", name)) not in self._names
        )
        for name in self.others:
            _add(self.phrases, name, [name, *others[name]])
            _add(self.phrases, Unmention(name), tables["look_alikes"].get(name, ()))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._names.values()))

    def _add_mentions(self, path: Path) -> None:
        key, phrases = _key(path.stem), _read_user_phrases(path)
        if key not in self._names:
            if not key or key in (*grammar().patterns, "reports"):
                raise InputError(
                    f"{path}: a disease cannot be named {path.stem!r}, which is blank or the name "
                    "of another column; rename the file"
                )
            if not phrases:
                raise InputError(f"{path} has no phrases: write one a line, or remove the file")
            self._names[key] = path.stem.strip()
        label = self._names[key]
        for words in phrases:
            # CheXpert's own lists hold bare subjects ("the heart"), which need a state here.
            subject = words[1:] if words[0] == "the" else words
            if not any(
                isinstance(s, Statement) and s.label == label for s in self.phrases.get(subject)
            ):
                self.phrases.add(words, label, open_ended=True)

    def _add_unmentions(self, path: Path) -> None:
        if _key(path.stem) not in self._names:
            raise InputError(
                f"{path}: no disease is named {path.stem!r}. Give it a file of mentions too, or "
                f"name it after one of {', '.join(self.names)}"
            )
        for words in _read_user_phrases(path):
            self.phrases.add(words, Unmention(self._names[_key(path.stem)]), open_ended=True)


def _files(folder: Path | None) -> Iterator[Path]:
    if folder is None or not folder.exists():
        return
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~")) or path.stem.lower() in ("readme", "thumbs", "desktop"):
            continue
        if path.suffix.lower() != ".txt" or not path.is_file():
            raise InputError(f"{path} is not a list of phrases: save it as <Label>.txt, or move it")
        yield path


def _read_user_phrases(path: Path) -> list[tuple[str, ...]]:
    return _read_phrases(path, decode(path.read_bytes(), path))


def _read_phrases(path: Path, text: str) -> list[tuple[str, ...]]:
    phrases: list[tuple[str, ...]] = []
    for number, line in enumerate(text.splitlines(), 1):
        try:
            found = spellings(line.partition("#")[0].strip().strip(".,;"))
        except ValueError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        phrases += sorted(words for words in found if any(w[0].isalnum() for w in words))
    return phrases
