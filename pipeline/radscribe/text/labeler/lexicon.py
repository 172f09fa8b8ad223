"""The cues, and the phrases of each disease: the built-in ones and the user's."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from radscribe.core.errors import InputError
from radscribe.core.tables import decode
from radscribe.text.labeler.labels import CHEXPERT_NAMES, DISEASES, NEGATIVE, POSITIVE, UNCERTAIN
from radscribe.text.labeler.phrases import Phrases, lower, spellings
from radscribe.text.vocabulary import FOLDER, load


class Role(NamedTuple):
    """What a phrase of cues.toml does: its table, and its key there."""

    kind: str
    name: str


class Unmention(NamedTuple):
    """A phrase that looks like a mention of `label` and is not, such as "pericardial effusion"."""

    label: str


class Statement:
    """An entry of statements.toml. The states' values are statuses."""

    def __init__(self, entry: dict[str, Any]) -> None:
        self.label: str = entry["label"]
        self.states = Phrases((key, entry.get(key, ())) for key in (POSITIVE, UNCERTAIN, NEGATIVE))
        self.fillers = STATEMENTS.fillers.union(entry.get("fillers", "").split())
        self.yields_to, self.ratios = entry.get("yields_to", ()), entry.get("ratios", ())


CUES = load("labeler/vocabulary/cues.toml")
_UNABBREVIATED = "".join(rf"(?<!\b{word}\.)" for word in CUES.abbreviations)
NOTATION = load("labeler/vocabulary/notation.toml", unabbreviated=_UNABBREVIATED)
PATTERNS = vars(load("labeler/vocabulary/patterns.toml"))
STATEMENTS = load("labeler/vocabulary/statements.toml")
_CUE_KINDS = (NEGATIVE, "retracted", "removed", "recurred", UNCERTAIN, "hypothetical")
ROLES = Phrases(
    (Role(kind, name), phrases)
    for kind in (*_CUE_KINDS, "words", "joints")
    for name, phrases in getattr(CUES, kind).items()
)


def split_sentences(text: str, stop: re.Pattern[str] | None = None) -> list[str]:
    """The sentences, each with the mark that ends it. Joined, they are `text` again."""
    stops = stop.finditer(text) if stop else NOTATION.sentence_end.finditer(lower(text))
    ends = [mark.end() for mark in stops]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)]) if start < end]


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class DiseasePhrases(Phrases[str | Statement | Unmention]):
    """The diseases' names, the phrases that mention them and the look-alikes that do not."""

    def __init__(self, mention_dir: Path | None, unmention_dir: Path | None) -> None:
        super().__init__((Statement(entry), entry["subjects"]) for entry in STATEMENTS.statement)
        self._names = {_key(name): name for name in DISEASES}
        self._names |= {_key(theirs): ours for ours, theirs in CHEXPERT_NAMES.items()}
        for symbol, label in CUES.symbols.items():
            self.add([symbol], label)
        for folder, meaning in (("mention", str), ("unmention", Unmention)):
            for path in _files(FOLDER / "labeler/vocabulary" / folder):
                for words in _read_phrases(path, path.read_text(encoding="utf-8")):
                    self.add(words, meaning(self._names[_key(path.stem)]))
        for path in _files(mention_dir):
            self._add_mentions(path)
        for path in _files(unmention_dir):
            self._add_unmentions(path)
        others = load("labeler/vocabulary/other_abnormalities.toml")
        # One that the user has made a disease is no longer outside the labels.
        self.others = tuple(
            name for name in others.phrases if _key(re.sub("^an? ", "", name)) not in self._names
        )
        for name in self.others:
            self.add_all([name, *others.phrases[name]], name)
            self.add_all(others.look_alikes.get(name, ()), Unmention(name))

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
