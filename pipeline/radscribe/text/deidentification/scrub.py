"""Removes people from a report: header fields, signatures, and notes of who was told.

A generator repeats what it is trained on, and none of this can be seen in an image. These are
rules for English reports, not a certified de-identification.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from radscribe.text import tokenization
from radscribe.text.labeler.lexicon import WORDS, split_sentences
from radscribe.text.targets.sentences import built_in_reader, findings_in
from radscribe.text.vocabulary import read_lines

REMOVED = "___"


def _any_of(name: str) -> str:
    phrases = read_lines(f"deidentification/vocabulary/{name}.txt")
    longest_first = sorted(phrases, key=len, reverse=True)
    spelt = "|".join(r"\s{1,9}".join(map(re.escape, phrase.split())) for phrase in longest_first)
    return rf"(?<!\w)(?i:{spelt})(?!\w)"


_CLINICAL = frozenset(read_lines("deidentification/vocabulary/clinical_words.txt"))
_WORD = re.compile(r"[^\W\d_]+")
_SECTION = re.compile(
    r"\b((?:findings?|impressions?|conclusions?|opinion|indications?|history|comparisons?"
    r"|technique|reason for exam(?:ination)?|report)[ \t]{0,3}:|addend(?:um|a)\b[ \t]{0,3}:?"
    r"|^(?:findings?|impressions?|conclusions?)[ \t]{0,3}$)",
    re.IGNORECASE | re.MULTILINE,
)
# The full stop of a title, an initial or another abbreviation ends no sentence.
_ABBREVIATIONS = ("[a-z]", "mr", "ms", "st", "drs", "mrs", "prof", *WORDS["abbreviations"])
_STOP = r"[.!?](?=\s|\Z)" + "".join(rf"(?<!\b(?i:{word}).)" for word in _ABBREVIATIONS)
_SENTENCE_END = re.compile(rf"{_STOP}|\n[ \t]{{0,9}}\n")
_FIELD = re.compile(rf"{_any_of('fields')}[ \t]{{0,3}}[:#]\s{{0,80}}[^\n]*?(?:{_STOP}|$)", re.M)
# A line that starts in lower case after a word only goes on with a wrapped sentence.
_START = r"(?:^(?!(?<=[a-z,]\n) ?[a-z])|(?<=[.!?]\s))"
_SIGNATURE = re.compile(rf"{_START}[ \t*(\[_=-]{{0,40}}{_any_of('signatures')}", re.M)
_CREDENTIAL = r"(?:M\.?D|D\.O|R\.?N|N\.P|PA-C|Ph\.?D|MBBS|MBChB|FRCR|FRANZCR|FRCPC)\b"
_TOLD = re.compile(
    rf"{_any_of('communication')}|\b(?i:drs?|prof|professor)\b(?:\.|\s+[^\W\d])"
    r"|\b(?i:reported|given|sent|phoned)\s+(?i:to)\s+(?!(?i:be|have|ct|mri?|pet)\b)[A-Z]"
    rf"|\b(?i:doctor)\s+[A-Z]|(?<=[\s,]){_CREDENTIAL}|, ?(?:DO|NP)\b"
)
_TRAILING_VERB = re.compile(
    r"(?i:\s{1,9}(?:is|are|was|were|has|have|been|and|which)){0,4}\s{0,9}\Z"
)
_CLAUSE = re.compile(r"[,;(\[]|\s[-\u2013]\s|\n(?=[ \t]{0,9}[A-Z])|\s(?i:which|as)\s")
_ADDRESSED = re.compile(r"\b(?:(?:Mr|Mrs|Ms|Miss)\.?|MRS?\.)(?: {1,3}[A-Z][\w'-]*\.?){1,3}(?<!\.)")
# Within a note or a signature, these are names, even "Dr. Swan" and "Mass General".
_PROPER_NOUN = re.compile(
    r"(?<=[A-Za-z] )[A-Z][a-z]+(?: [A-Z][a-z]+)+|\b[A-Z][a-z]+(?= [A-Z][a-z])"
    r"|\b(?i:drs?|prof)\.? +\w+"
)
_NAME_LINE = re.compile(r"[-\s]{0,9}(?:[^\W\d_]{1,30}[.,^'\s-]{1,3}){1,4}[^\W\d_]{2,30}")


def scrub(report: str, names: str = "") -> str:
    """`names` holds those known from a DICOM header or the table, in any order or notation."""
    parts = _SECTION.split(report.replace("\r\n", "\n").replace("\r", "\n"))
    parts[::2] = map(_scrub_section, parts[::2])
    known = {word.casefold() for word in _WORD.findall(names) if len(word) > 1}
    known -= _CLINICAL | {"patient", "test"}  # what anonymisers put in place of a name
    text = "".join(parts)
    return "".join(_hidden(s, known) for s in split_sentences(text, _SENTENCE_END)).strip()


def _hidden(sentence: str, names: set[str]) -> str:
    """A patient named May must not cost us "may be", nor one named No a denial."""

    def hide(word: re.Match[str]) -> str:
        return REMOVED if word[0][0].isupper() and word[0].casefold() in names else word[0]

    hidden = _WORD.sub(hide, sentence)
    is_safe = hidden == sentence or findings_in(hidden) == findings_in(sentence)
    return hidden if is_safe else sentence


def _nameless(text: str) -> str:
    return _PROPER_NOUN.sub(REMOVED, text)


def _restated(removed: str) -> str:
    """The findings of text that cannot be kept, in stock words."""
    said = built_in_reader().target("", removed)
    return "".join(f" {tokenization.readable(sentence.tokens)}" for sentence in said)


def _without_field(field: re.Match[str]) -> str:
    """What has no capital may be a finding: "Patient: rotated, with a left effusion"."""
    return _restated(re.sub(r"\b[A-Z]\w*", REMOVED, field[0]))


def _scrub_section(section: str) -> str:
    text = "\n".join(_without_name_lines(_FIELD.sub(_without_field, section)))
    while signature := _SIGNATURE.search(text):
        before, rest = text[: signature.start()], text[signature.end() :].lstrip(" :\n")
        if _is_clinical(before) and _SENTENCE_END.search(before + " "):
            text = before + _restated(_nameless(rest))
        else:  # it heads the report, so what follows its own line is the report itself
            end = re.search(rf"{_STOP}|\n|\Z", rest)
            cut = end.end() if end else 0
            text = before + _restated(_nameless(rest[:cut])) + rest[cut:]
    text = _ADDRESSED.sub("the patient", text)
    text = "".join(map(_without_notes, split_sentences(text, _SENTENCE_END)))
    return section if text == section else text.rstrip(" \t") + "\n"


def _without_name_lines(text: str) -> Iterator[str]:
    previous = ""
    for line, following in pairwise([*text.split("\n"), ""]):
        words = line.strip()
        is_name = (
            (not previous or previous.endswith((".", ",")))  # else it may end a wrapped sentence
            and _NAME_LINE.fullmatch(words)
            and sum(word[0].isupper() for word in _WORD.findall(words)) >= 2
            and not (_is_clinical(words) or findings_in(words))
            and not (words.isupper() and following.isupper() and "," not in words)
            and not _SIGNATURE.match(words)
            and words != text.strip()
        )
        if not is_name:
            previous = words
            yield line


def _without_notes(sentence: str) -> str:
    """Of "Large pneumothorax was discussed with Dr. Roe", the finding stays."""
    told = _TOLD.search(sentence)
    if not told:
        return sentence
    kept = 0
    for clause in _CLAUSE.finditer(sentence, 0, told.start() + 1):
        if not _is_clinical(sentence[kept : clause.start()]):
            break
        kept = clause.start()
    before = _TRAILING_VERB.sub("", sentence[: told.start()])
    nameless = sentence[: told.start()] + _nameless(sentence[told.start() :])
    ends = [mention.end for mention in built_in_reader().labeler.label(before).mentions]
    for cut in (kept, *ends[-1:], len(before)):
        if findings_in(sentence[:cut]) == findings_in(nameless):
            return sentence[:cut].rstrip(" .,\n") + "." if cut else ""
    return _restated(nameless)


def _is_clinical(text: str) -> bool:
    return not _CLINICAL.isdisjoint(_WORD.findall(text.lower()))
