"""The labeler: from a report's text to its mentions and labels."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.text.labeler import addenda, labels, lines, sentences
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, Mention, ReportLabels
from radscribe.text.labeler.lexicon import NOTATION, PATTERNS, DiseasePhrases
from radscribe.text.labeler.phrases import lower
from radscribe.text.labeler.sections import observed_sections
from radscribe.text.markup import plain_text

MAX_REPORT_CHARACTERS = 1_000_000

# Sentences are cached because most repeat: reports follow templates, and drafts share wording.
read_cached = lru_cache(20_000)(sentences.read)
_LONGEST_CACHED = 300

# The folders of mentions and of look-alikes, which the CheXpert labeler's flags name separately.
Folders = tuple[Path | None, Path | None]


class Labeler:
    """Labels reports with the built-in phrases and those in `phrases_dir`.

    It may hold `mention/<Label>.txt` and `unmention/<Label>.txt`. A new name adds a disease.
    """

    def __init__(
        self, phrases_dir: Path | None = None, *, _folders: Folders = (None, None)
    ) -> None:
        if phrases_dir is not None:
            _folders = Path(phrases_dir, "mention"), Path(phrases_dir, "unmention")
        self.phrases = DiseasePhrases(*_folders)
        self.diseases: tuple[str, ...] = self.phrases.names
        self.patterns: tuple[str, ...] = tuple(PATTERNS)
        self.unseen_findings: tuple[str, ...] = self.phrases.others
        """The abnormalities that are recognised in a report, and that no model has a label for."""

    def label(self, text: str) -> ReportLabels:
        """Label what a report says was seen; an indication or a comparison does not count."""
        if len(text) > MAX_REPORT_CHARACTERS:
            raise InputError(
                f"a report has {len(text):,} characters, and the labeler reads up to "
                f"{MAX_REPORT_CHARACTERS:,}"
            )
        mentions: list[Mention] = []
        patterns: list[str] = []
        overruled: set[str] = set()
        says_something, foreignness = False, 0.0
        for section, offset, sentence in _sentences(plain_text(text, keep_offsets=True)):
            read = read_cached if len(sentence) <= _LONGEST_CACHED else sentences.read
            reading = read(sentence, self.phrases)
            patterns += reading.patterns
            says_something |= reading.says_something
            foreignness += reading.foreignness
            if reading.says_it_recurred and mentions and mentions[-1].status == NEGATIVE:
                mentions[-1] = replace(mentions[-1], status=POSITIVE, cue=None)
            new = []
            for start, end, hit in reading.hits:
                start, end = offset + start, offset + end
                details = hit.status, hit.cue, hit.side, hit.zone, hit.severity
                new.append(Mention(hit.label, start, end, text[start:end], *details))
            if section == "addendum":
                amended = addenda.amend(mentions, new, sentence, text)
                overruled.update(mention.label for mention in {*mentions, *new} - {*amended})
                if addenda.VOID in addenda.corrections_in(sentence):
                    says_something = reading.says_something
                mentions = amended
            else:
                mentions += new
        if foreignness > 0:
            return ReportLabels({}, frozenset(), ())
        unseen = self.unseen_findings
        others = frozenset(m.label for m in mentions if m.status != NEGATIVE and m.label in unseen)
        mentions = [mention for mention in mentions if mention.label not in unseen]
        diseases = labels.statuses_of(mentions, says_something)
        kept = tuple(mention for mention in mentions if mention.label != labels.NO_FINDING)
        return ReportLabels(diseases, frozenset(patterns), kept, others, frozenset(overruled))

    def on_one_line(self, text: str) -> str:
        """`text` with a full stop for each line break that ends a statement."""
        letters = list(text)
        for _, start, sentence in _sentences(text):
            if "\n" in sentence.strip():
                marked = lines.mark_ends(lower(sentence), sentence, self.phrases)
                for end in re.finditer(";", marked):
                    letters[start + end.start()] = ". "
        return " ".join("".join(letters).split())


def _sentences(text: str) -> Iterator[tuple[str, int, str]]:
    """The sentences that say what was seen, each with its section and its offset."""
    lowered = lower(text)
    for section, start, end in observed_sections(text, lowered):
        for sentence in NOTATION.sentence_end.split(lowered[start:end]):
            if sentence.strip():
                yield section, start, text[start : start + len(sentence)]
            start += len(sentence) + 1
