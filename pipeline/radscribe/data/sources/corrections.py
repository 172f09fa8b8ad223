"""Studies that a sheet reports more than once: the latest version, and addenda."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from dateutil import parser

from radscribe.core.progress import say, warn
from radscribe.data.images.acquisition import merged
from radscribe.data.images.attributes import UNKNOWN, pseudonym
from radscribe.data.sources.columns import KEYS, TEXTS
from radscribe.data.sources.entry import POOL, Entry
from radscribe.data.sources.reports import is_blank

SUPERSEDED = "superseded: a later version of the study's report is used"

_WITHDRAWN, _PRELIMINARY, _FINAL, _CORRECTED = range(4)
# The first pattern that a status matches gives its rank. The letters are HL7's result statuses.
_STATUSES = (
    (_WITHDRAWN, r"cancel|supersed|replaced|retract|withdraw|void|delet|obsolete|error|^[xwd]$"),
    (_PRELIMINARY, r"prelim|provisional|draft|interim|partial|pending|\b(un|not )|^[pr]$"),
    (_CORRECTED, r"correct|amend|revis|updat|addend|append|modif|^c$"),
    (_FINAL, r"final|sign|verif|authori|approv|complet|original|initial|^f$"),
)
_ADDENDUM = re.compile(
    r"(?<!\bno )\baddend(?:um|a)\b(?!\W*(?:none|nil|n/a)?\W*\Z|:\s*(?:none|nil|n/a)\.?\s*$)",
    re.IGNORECASE | re.MULTILINE,
)
_OPENS_AS_ADDENDUM = re.compile(r"\W*(?:\w+\s+)?addend(?:um|a)\b", re.IGNORECASE)
_FINDINGS_HEADER = re.compile(r"\bfindings?\s*[:\n]", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]")
_NUMBER = re.compile(r"v?(\d{1,5}(?:\.\d+)?)", re.IGNORECASE)
_NO_DATE = datetime(1900, 1, 1)

Row = tuple[Entry, dict[str, str]]
"""A row of a user's table, with its cells by role."""


def has_addendum(text: str) -> bool:
    return bool(_ADDENDUM.search(text))


def use_latest_reports(rows: Sequence[Row], table: Path) -> None:
    """Give every row of a study the text of its latest version, where the sheet says which that is.

    Versions in an unknown order are left as they are, and become a conflict if they disagree.
    """
    by_study: dict[str, list[Row]] = defaultdict(list)
    for entry, cells in rows:
        if not (entry.fault or entry.excluded):
            by_study[entry.study_id].append((entry, cells))
    day_orders = _day_first_readings(cells.get("report_date", "") for _, cells in rows)
    corrected, ambiguous = [], []
    for study in filter(_has_one_patient_and_split, by_study.values()):
        versions = _without_addenda([row for row in study if _text(row)])
        if len(set(map(_text, versions))) < 2:
            continue
        readings = [_latest(versions, day_first) for day_first in day_orders]
        if readings[0] and all(row and _text(row) == _text(readings[0]) for row in readings):
            _supersede(versions, readings[0])
            corrected.append(readings[0][0])
        elif all(readings):
            ambiguous.append(versions[-1])
    if corrected:
        say(
            f"{table.name}: {len(corrected)} studies have several versions of their report, and "
            f"the latest is used (such as {corrected[0].item})"
        )
    if ambiguous:
        entry, cells = ambiguous[0]
        warn(
            f"the latest report of {len(ambiguous)} studies depends on whether the day or the "
            f"month comes first in a date such as {cells['report_date'][:40]!r} ({entry.item}). "
            "Write the dates as YYYY-MM-DD"
        )


def _day_first_readings(cells: Iterable[str]) -> set[bool]:
    """Whether the day comes first in 03/04/2021: both answers, unless another date settles it."""
    starts = filter(None, map(_DAY_AND_MONTH.match, cells))
    proven = {int(start[1]) > 12 for start in starts if max(int(start[1]), int(start[2])) > 12}
    return proven or {True, False}


def _text(row: Row) -> tuple[str, ...]:
    """The row's report, for comparison. It is empty where the row has none."""
    cells = [row[1].get(role, "") for role in TEXTS]
    texts = tuple("" if is_blank(cell) else " ".join(cell.split()) for cell in cells)
    return texts if any(texts) else ()


def _has_one_patient_and_split(study: list[Row]) -> bool:
    patients = {pseudonym(entry.patient_id) for entry, _ in study if entry.patient_id}
    return len(patients) < 2 and len({entry.split for entry, _ in study} - {None, POOL}) < 2


def _without_addenda(reported: list[Row]) -> list[Row]:
    """A row that holds an addendum alone is no version of the report, so its text is set aside."""
    versions = [row for row in reported if not _is_only_an_addendum(row, reported)]
    if not versions:
        return reported
    for entry, cells in reported:
        if all(entry is not version for version, _ in versions):
            entry.has_addendum = True
            cells.update(dict.fromkeys(TEXTS, ""))
    return versions


def _is_only_an_addendum(row: Row, study: list[Row]) -> bool:
    text = " ".join(_text(row)).strip()
    if not (
        _OPENS_AS_ADDENDUM.match(text) or "addendum" in row[1].get("report_status", "").lower()
    ):
        return False
    others = {" ".join(_text(other)).strip() for other in study} - {text}
    return not _FINDINGS_HEADER.search(text) and not any(other in text for other in others)


def _latest(versions: list[Row], day_first: bool) -> Row | None:
    """A final report beats a preliminary one. Then the date decides, and then a correction wins."""
    ranks = [_rank(cells.get("report_status", "")) for _, cells in versions]
    times = [_time(cells.get("report_date", ""), day_first) for _, cells in versions]
    if None in ranks:  # A status that is not understood says nothing about the order.
        ranks = [_FINAL] * len(versions)
    if None in times:
        times = [0] * len(versions)
    keys = [(min(rank or 0, _FINAL), time, rank) for rank, time in zip(ranks, times, strict=True)]
    latest = [row for row, key in zip(versions, keys, strict=True) if key == max(keys)]
    return latest[0] if len(set(map(_text, latest))) == 1 else None


def _rank(status: str) -> int | None:
    if is_blank(status):  # Sheets often mark only the corrections.
        return _FINAL
    return next((rank for rank, words in _STATUSES if re.search(words, status.lower())), None)


def _time(cell: str, day_first: bool) -> float | None:
    """A number that grows with the date. A version number or Excel's day number stands as it is."""
    if number := _NUMBER.fullmatch(cell):
        return float(number[1])
    try:
        day_first = day_first and bool(_DAY_AND_MONTH.match(cell))
        moment = parser.parse(cell, default=_NO_DATE, dayfirst=day_first)
        seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError):
        return None
    return None if moment.year == _NO_DATE.year else seconds


def _supersede(versions: list[Row], latest: Row) -> None:
    """An earlier row stays in use only for an image that no row of the latest version names."""
    current = {_key(row): row[0] for row in versions if _text(row) == _text(latest)}
    for row in [row for row in versions if _text(row) != _text(latest)]:
        entry, cells = row
        cells.update({role: latest[1].get(role, "") for role in TEXTS})
        entry.has_addendum = False
        if successor := current.get(_key(row)):
            entry.excluded = SUPERSEDED
            successor.view = entry.view if successor.view == UNKNOWN else successor.view
            successor.acquisition = merged([successor.acquisition, entry.acquisition])


def _key(row: Row) -> str:
    return next((row[1][role] for role in KEYS if row[1].get(role)), "")
