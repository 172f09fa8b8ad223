"""Finds where the findings begin when they follow an opening section with no header of their own.

Each paragraph, line and sentence after the header is judged by its words. The clearer the break
before it, the less evidence it needs.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from radscribe.text.labeler.headers import SECTIONS
from radscribe.text.labeler.lexicon import NOTATION
from radscribe.text.labeler.lines import LINE_WORDS, is_unfinished
from radscribe.text.labeler.phrases import TOKEN, Phrases, lower

_PARAGRAPH, _LINE, _SENTENCE = "paragraph", "line", "sentence"
_GAP = re.compile(r"(?<=\S)(?:[ \t\r]*+\n\s*+|(?<=\.)[ \t]++)(?=\S)")
_TITLE = re.compile(r"[^\n:]{1,60}:")
_PROSE = re.compile(r"\s*+[A-Z]?[a-z]+(?: [^\s:.]+){2,80}\.\s")
_EVIDENCE: Phrases[str] = Phrases(SECTIONS.evidence.items())


def _evidence(lowered: str) -> Counter[str]:
    """How many phrases of each kind in the [evidence] table of sections.toml a text holds."""
    words = TOKEN.findall(lowered)
    found = _EVIDENCE.longest(words, 0, len(words))
    return Counter(kind for _, _, kinds in found for kind in kinds)


def is_about_technique(lowered: str) -> bool:
    found = _evidence(lowered)
    return found["technique"] > 0 and not (found["observation"] or found["finding"])


def reads_as_findings(text: str) -> bool:
    """Whether the text before the first header is findings, and not a title or a letterhead."""
    found = _evidence(lower(text))
    is_prose = bool(_PROSE.match(text)) and not found["history"]
    return is_prose or found["observation"] + found["finding"] > found["history"]


def findings_start(name: str, original: str, others: bool, is_last: bool) -> int | None:
    """Where the findings begin in the `original` text of the opening section `name`.

    `others` says that the report has another section to read, and `is_last` that this one stands
    where findings would: last before the impression or the end.
    """
    body = lower(original)
    breaks = list(_breaks(name, body, original))
    if name == "examination":
        first = _evidence(body[: breaks[0][0]] if breaks else body)
        if first["observation"] > first["history"]:
            return 0
    for place, ((start, kind), (end, _)) in enumerate(pairwise([*breaks, (len(body), "")])):
        if kind == _PARAGRAPH and name == "indication":
            end = next((at for at, later in breaks[place + 1 :] if later == _PARAGRAPH), len(body))
        found = _evidence(body[start:end])
        if name == "indication":
            title = _TITLE.match(body, start, end)
            if title and kind != _SENTENCE and is_about_technique(title[0]):
                found["finding"] += 1  # "Chest radiograph of 3 May: ..."
            if _follows_indication(found, kind, others, is_last):
                return start
        elif _follows_technique(found, is_last) and any(map(str.isalpha, body[start:end])):
            return start
    return None


def _follows_indication(found: Counter[str], kind: str, others: bool, is_last: bool) -> bool:
    if found["observation"] > found["history"]:
        return True
    if found["history"] or not is_last or kind == _SENTENCE:
        return False
    if kind == _PARAGRAPH:
        return found["finding"] > 0 or not others
    return found["finding"] > 0 and not others


def _follows_technique(found: Counter[str], is_last: bool) -> bool:
    if found["observation"]:
        return True
    if found["technique"]:
        return found["finding"] > 0 and not found["history"]
    return is_last or found["finding"] > found["history"]


def _breaks(name: str, body: str, original: str) -> Iterator[tuple[int, str]]:
    """Where a new paragraph, line or sentence starts. A wrapped line is no break."""
    if name == "comparison" and (none := SECTIONS.no_comparison.match(body)):
        following = original[none.end() :]
        if following[0].isupper() and following[1:2].islower():
            yield none.end(), _SENTENCE
    for gap in _GAP.finditer(body):
        words = TOKEN.findall(body, max(gap.start() - 40, 0), gap.start())
        line_breaks = gap[0].count("\n")
        stopped = body[gap.start() - 1] == "." and NOTATION.sentence_end.match(
            body, gap.start() - 1
        )
        if line_breaks > 1:
            yield gap.end(), _PARAGRAPH
        elif stopped:
            yield gap.end(), _LINE if line_breaks else _SENTENCE
        elif line_breaks and _ends_line(words, body, original, gap.end()):
            yield gap.end(), _LINE


def _ends_line(words: list[str], body: str, original: str, at: int) -> bool:
    following = TOKEN.search(body, at)
    if following and following[0] in LINE_WORDS.never_first:
        return False
    if not words or not words[-1].isalpha():
        return not words or words[-1] not in ",/&:."
    if "closing" in _EVIDENCE.get(words[-1:]):
        return True
    return not is_unfinished(words) and not original[at].islower()
