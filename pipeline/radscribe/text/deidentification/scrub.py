"""Removes people from a report: header fields, signatures, and notes of who was told.

A generator repeats what it is trained on, and none of this can be seen in an image. These are
rules for English reports, not a certified de-identification.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from radscribe.text import tokenization
from radscribe.text.labeler.lexicon import CUES, split_sentences
from radscribe.text.targets.sentences import built_in_reader, findings_in
from radscribe.text.vocabulary import load, read_lines

REMOVED = "___"


def _any_of(name: str) -> str:
    phrases = read_lines(f"deidentification/vocabulary/{name}.txt")
    longest_first = sorted(phrases, key=len, reverse=True)
    spelt = "|".join(r"\s{1,9}".join(map(re.escape, phrase.split())) for phrase in longest_first)
    return rf"(?<!\w)(?i:{spelt})(?!\w)"


_CLINICAL = frozenset(read_lines("deidentification/vocabulary/clinical_words.txt"))
_WORD = re.compile(r"[^\W\d_]+")
_PEOPLE = load(
    "deidentification/vocabulary/people.toml",
    unabbreviated="".join(rf"(?<!\b{word}.)" for word in CUES.abbreviations),
    **{name: _any_of(name) for name in ("fields", "signatures", "communication")},
)


def scrub(report: str, names: str = "") -> str:
    """`names` holds those known from a DICOM header or the table, in any order or notation."""
    parts = _PEOPLE.header.split(report.replace("\r\n", "\n").replace("\r", "\n"))
    parts[::2] = map(_scrub_section, parts[::2])
    known = {word.casefold() for word in _WORD.findall(names) if len(word) > 1}
    known -= _CLINICAL | {"patient", "test"}  # what anonymisers put in place of a name
    sentences = split_sentences("".join(parts), _PEOPLE.sentence_end)
    return "".join(_hidden(sentence, known) for sentence in sentences).strip()


def _hidden(sentence: str, names: set[str]) -> str:
    """A patient named May must not cost us "may be", nor one named No a denial."""

    def hide(word: re.Match[str]) -> str:
        return REMOVED if word[0][0].isupper() and word[0].casefold() in names else word[0]

    hidden = _WORD.sub(hide, sentence)
    is_safe = hidden == sentence or findings_in(hidden) == findings_in(sentence)
    return hidden if is_safe else sentence


def _nameless(text: str) -> str:
    return _PEOPLE.proper_noun.sub(REMOVED, text)


def _restated(removed: str) -> str:
    """The findings of text that cannot be kept, in stock words."""
    said = built_in_reader().target("", removed)
    return "".join(f" {tokenization.readable(sentence.tokens)}" for sentence in said)


def _without_field(field: re.Match[str]) -> str:
    """What has no capital may be a finding: "Patient: rotated, with a left effusion"."""
    return _restated(re.sub(r"\b[A-Z]\w*", REMOVED, field[0]))


def _scrub_section(section: str) -> str:
    text = "\n".join(_without_name_lines(_PEOPLE.field.sub(_without_field, section)))
    while signature := _PEOPLE.signature.search(text):
        before, rest = text[: signature.start()], text[signature.end() :].lstrip(" :\n")
        if _is_clinical(before) and _PEOPLE.sentence_end.search(before + " "):
            text = before + _restated(_nameless(rest))
        else:  # it heads the report, so what follows its own line is the report itself
            cut = _PEOPLE.line_end.search(rest).end()
            text = before + _restated(_nameless(rest[:cut])) + rest[cut:]
    text = _PEOPLE.addressed.sub("the patient", text)
    text = "".join(map(_without_notes, split_sentences(text, _PEOPLE.sentence_end)))
    return section if text == section else text.rstrip(" \t") + "\n"


def _without_name_lines(text: str) -> Iterator[str]:
    previous = ""
    for line, following in pairwise([*text.split("\n"), ""]):
        words = line.strip()
        is_name = (
            (not previous or previous.endswith((".", ",")))  # else it may end a wrapped sentence
            and _PEOPLE.name_line.fullmatch(words)
            and sum(word[0].isupper() for word in _WORD.findall(words)) >= 2
            and not (_is_clinical(words) or findings_in(words))
            and not (words.isupper() and following.isupper() and "," not in words)
            and not _PEOPLE.signature.match(words)
            and words != text.strip()
        )
        if not is_name:
            previous = words
            yield line


def _without_notes(sentence: str) -> str:
    """Of "Large pneumothorax was discussed with Dr. Roe", the finding stays."""
    told = _PEOPLE.told.search(sentence)
    if not told:
        return sentence
    kept = 0
    for clause in _PEOPLE.clause.finditer(sentence, 0, told.start() + 1):
        if not _is_clinical(sentence[kept : clause.start()]):
            break
        kept = clause.start()
    before = _PEOPLE.trailing_verb.sub("", sentence[: told.start()])
    nameless = sentence[: told.start()] + _nameless(sentence[told.start() :])
    ends = [mention.end for mention in built_in_reader().labeler.label(before).mentions]
    for cut in (kept, *ends[-1:], len(before)):
        if findings_in(sentence[:cut]) == findings_in(nameless):
            return sentence[:cut].rstrip(" .,\n") + "." if cut else ""
    return _restated(nameless)


def _is_clinical(text: str) -> bool:
    return not _CLINICAL.isdisjoint(_WORD.findall(text.lower()))
