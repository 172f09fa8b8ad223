"""The sections of a report. The labeler and ingest both read reports through this one parser."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from radscribe.text.labeler import unheaded
from radscribe.text.labeler.headers import ORGAN, VIEW_TITLE, Header, find_headers, starts_line
from radscribe.text.labeler.phrases import lower

# The sections that say what was seen. "" is the text before the first header.
_OBSERVED = ("", "findings", "impression", "addendum", "comment")
_OPENING = ("indication", "comparison", "technique", "examination")

_FIRST_STATEMENT = re.compile(r"\s*+[^.\n]*")
_LETTER = re.compile(r"[^\W\d_]")


class _Section(NamedTuple):
    name: str
    start: int
    end: int


def section_texts(text: str) -> dict[str, str]:
    """Each section under its name in sections.toml. The text before any header is under ""."""
    bodies: dict[str, list[str]] = {}
    for name, start, end in _sections(text, lower(text)):
        bodies.setdefault(name, []).append(text[start:end].strip())
    return {name: "\n\n".join(filter(None, texts)) for name, texts in bodies.items()}


def observed_sections(text: str, lowered: str) -> list[_Section]:
    """Where a report says what was seen, with its addenda last. `lowered` is `lower(text)`."""
    observed = (section for section in _sections(text, lowered) if section.name in _OBSERVED)
    return sorted(observed, key=lambda section: section.name == "addendum")


def only_sections(text: str, names: Collection[str]) -> str | None:
    """`text` with all but these sections blanked out, so offsets hold. None if it has none."""
    kept = ""
    for name, start, end in _sections(text, lower(text)):
        if name in names:
            kept += ";" * (start - len(kept)) + text[start:end]
    return kept or None


def _sections(text: str, lowered: str) -> list[_Section]:
    headers = find_headers(text, lowered)
    if not headers:
        return [_Section("", 0, len(text))]
    # Text after the last findings header may still be findings; text before it is not.
    headed_at = max((header.start for header in headers if header.name == "findings"), default=-1)
    sections: list[_Section] = []
    name, start = "", 0
    for header in headers:
        opened, body_start = header.name, header.end
        if opened == ORGAN:
            if name in _OBSERVED or (header.start < headed_at and not starts_line(text, header)):
                continue
            opened, body_start = "findings", header.start
        elif opened == VIEW_TITLE:
            opened = _opened_by_title(lowered, header, name, start, header.start < headed_at)
            if not opened:
                continue
        if name == "addendum" and opened in {section.name for section in sections} & {*_OBSERVED}:
            opened = name  # an addendum may have an impression of its own
        sections.append(_Section(name, start, header.start))
        name, start = opened, body_start
    sections.append(_Section(name, start, len(text)))
    sections = list(_with_unheaded(text, sections, headed_at))
    return sections if headed_at >= 0 else _with_comment_as_findings(lowered, sections)


def _opened_by_title(
    lowered: str, title: Header, within: str, body_start: int, findings_follow: bool
) -> str:
    """The section that a title such as "XR chest:" opens; "" where it is part of `within`."""
    if within == "impression":
        return ""
    if within in _OPENING and not starts_line(lowered, title):
        is_first = not lowered[body_start : title.start].strip()
        if findings_follow or (is_first and within in ("indication", "comparison")):
            return ""
    statement = _FIRST_STATEMENT.match(lowered, title.end)
    if within != "findings" and statement and _names_examination(statement[0]):
        if within in ("technique", "comparison", "examination"):
            return ""
        if findings_follow:
            return "examination"
    return "findings"


def _names_examination(lowered: str) -> bool:
    is_date = any(map(str.isdigit, lowered)) and not _LETTER.search(lowered)
    return (is_date and len(lowered.strip()) > 4) or unheaded.is_about_technique(lowered)


def _with_unheaded(text: str, sections: list[_Section], headed_at: int) -> Iterator[_Section]:
    """Many reports give their findings no header, before or after the opening sections."""
    names = [section.name for section in sections]
    last = next((i for i, name in enumerate(names) if name in _OBSERVED[1:]), len(names)) - 1
    others = any(
        name in ("findings", "impression") and _LETTER.search(text, start, end)
        for name, start, end in sections
    )
    for place, section in enumerate(sections):
        name, start, end = section
        cut, may_hold_findings = None, headed_at <= start < end
        if may_hold_findings and name in _OPENING:
            cut = unheaded.findings_start(name, text[start:end], others, is_last=place == last)
        elif may_hold_findings and not name and len(sections) > 1:
            cut = 0 if unheaded.reads_as_findings(text[:end]) else None
        if cut is None:
            yield section
        else:
            yield _Section(name, start, start + cut)
            yield _Section("findings", start + cut, end)


def _with_comment_as_findings(lowered: str, sections: list[_Section]) -> list[_Section]:
    """Some hospitals head their findings "Comment". A comment after them is only a remark."""
    for place, (name, start, end) in enumerate(sections):
        if name == "comment":
            sections[place] = _Section("findings", start, end)
            break
        if name in ("findings", "impression") and _LETTER.search(lowered, start, end):
            break
    return sections
