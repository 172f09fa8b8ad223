"""The cues, and the phrases of each disease: the built-in ones and the user's."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

from radscribe.core.errors import InputError
from radscribe.core.tables import decode
from radscribe.text.labeler.labels import CHEXPERT_NAMES, DISEASES, NEGATIVE, POSITIVE, UNCERTAIN
from radscribe.text.labeler.phrases import ANSWER, Phrases, lower, spellings
from radscribe.text.vocabulary import FOLDER, read_toml, word_sets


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
    ratios: frozenset[str]


def _sentence_end(abbreviations: frozenset[str]) -> re.Pattern[str]:
    """Matches the one character that ends a sentence or marks a list's next item."""
    by_length = groupby(sorted(abbreviations, key=len), key=len)  # a lookbehind has one width
    choices = ("|".join(map(re.escape, words)) for _, words in by_length)
    unabbreviated = "".join(rf"(?<!\b(?:{choice})\.)" for choice in choices)
    # The dots of "Pneumothorax ..... no" lead to an answer.
    no_leader = rf"(?!(?:(?<=\.\.)|\.)[. ]{{0,80}}+{ANSWER}[ \t]*+(?:[\r\n.;]|$))"
    return re.compile(
        r"[.;!*)\u2022](?:(?<![.)])|(?<=\s[\da-f]\))|(?<=\([a-f]\))"
        rf"|(?<=\.)(?!(?<![^\d\s]\.)\d)(?!(?<=neg\.) for\b){no_leader}{unabbreviated})"
    )


_CUES = read_toml("labeler/vocabulary/cues.toml")
_CUE_KINDS = (NEGATIVE, "retracted", "removed", "recurred", UNCERTAIN, "hypothetical")
WORDS = word_sets(_CUES)
SENTENCE_END = _sentence_end(WORDS["abbreviations"])
SHORT_ANSWERS: Phrases[str] = Phrases(_CUES["answers"].items())
ROLES = Phrases(
    (Role(kind, name), phrases)
    for kind in (*_CUE_KINDS, "words", "joints")
    for name, phrases in _CUES[kind].items()
)
PATTERNS = word_sets(read_toml("labeler/vocabulary/patterns.toml"))


def split_sentences(text: str, stop: re.Pattern[str] | None = None) -> list[str]:
    """The sentences, each with the mark that ends it. Joined, they are `text` again."""
    stops = stop.finditer(text) if stop else SENTENCE_END.finditer(lower(text))
    ends = [mark.end() for mark in stops]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)]) if start < end]


def _subjects() -> Iterator[tuple[Statement, list[str]]]:
    table = read_toml("labeler/vocabulary/statements.toml")
    for entry in table["statement"]:
        states = Phrases((one, entry.get(one, ())) for one in (POSITIVE, UNCERTAIN, NEGATIVE))
        fillers = frozenset(table["fillers"].split() + entry.get("fillers", "").split())
        yields_to, ratios = (frozenset(entry.get(key, ())) for key in ("yields_to", "ratios"))
        yield Statement(entry["label"], states, fillers, yields_to, ratios), entry["subjects"]


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class DiseasePhrases(Phrases[str | Statement | Unmention]):
    """The diseases' names, the phrases that mention them and the look-alikes that do not."""

    def __init__(self, mention_dir: Path | None, unmention_dir: Path | None) -> None:
        super().__init__(_subjects())
        self._names = {_key(name): name for name in DISEASES}
        self._names |= {_key(theirs): ours for ours, theirs in CHEXPERT_NAMES.items()}
        for symbol, label in _CUES["symbols"].items():
            self.add([symbol], label)
        for folder, meaning in (("mention", str), ("unmention", Unmention)):
            for path in _files(FOLDER / "labeler/vocabulary" / folder):
                label = self._names[_key(path.stem)]
                for words in _read_phrases(path, path.read_text(encoding="utf-8")):
                    self.add(words, meaning(label))
        for path in _files(mention_dir):
            self._add_mentions(path)
        for path in _files(unmention_dir):
            self._add_unmentions(path)
        tables = read_toml("labeler/vocabulary/other_abnormalities.toml")
        others = tables["phrases"]
        # One that the user has made a disease is no longer outside the labels.
        self.others = tuple(
            name for name in others if _key(re.sub("^an? ", "", name)) not in self._names
        )
        for name in self.others:
            self.add_all([name, *others[name]], name)
            self.add_all(tables["look_alikes"].get(name, ()), Unmention(name))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self._names.values()))

    def _add_mentions(self, path: Path) -> None:
        key, phrases = _key(path.stem), _read_user_phrases(path)
        if key not in self._names:
            if not key or key in (*PATTERNS, "reports"):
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
            if not any(isinstance(s, Statement) and s.label == label for s in self.get(subject)):
                self.add(words, label, open_ended=True)

    def _add_unmentions(self, path: Path) -> None:
        if _key(path.stem) not in self._names:
            raise InputError(
                f"{path}: no disease is named {path.stem!r}. Give it a file of mentions too, or "
                f"name it after one of {', '.join(self.names)}"
            )
        for words in _read_user_phrases(path):
            self.add(words, Unmention(self._names[_key(path.stem)]), open_ended=True)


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
