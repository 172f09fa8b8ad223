"""Each study's final report in a sheet: its latest version, with its addenda."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from dateutil import parser

from radscribe.core.progress import say, warn
from radscribe.core.tables import is_blank
from radscribe.data.images.acquisition import merged
from radscribe.data.images.attributes import UNKNOWN, pseudonym
from radscribe.data.sources.columns import KEYS, TEXTS
from radscribe.data.sources.entry import POOL, Entry

SUPERSEDED = "superseded: a later version of the study's report is used"

_REPLACED = "have several versions of their report, and the latest is used"
_APPENDED = "have several versions of their report, and the last row's is used for lack of a date"
_NOT_FINAL = "have only a preliminary or cancelled report, and count as studies without one"
_AMBIGUOUS = (
    "have a latest report that depends on whether the day or the month comes first in a date. "
    "Write the dates as YYYY-MM-DD"
)

_WITHDRAWN, _PRELIMINARY, _FINAL, _CORRECTED = range(4)
# The first pattern that a status matches gives its rank. The letters are HL7's result statuses.
_STATUSES = (
    (_WITHDRAWN, r"cancel|supersed|replaced|retract|withdraw|void|delet|obsolete|error|^[xwd]$"),
    (_PRELIMINARY, r"prelim|provisional|draft|interim|partial|pending|incomplete|^[pr]$"),
    (_PRELIMINARY, r"\b(un|not |awaiting )(sign|verif|authori|approv|final|confirm|rep|read)"),
    (_CORRECTED, r"correct|amend|revis|updat|addend|append|modif|^c$"),
    (_FINAL, r"final|sign|verif|authori|approv|complet|original|initial|^f$"),
)
_OPENS_AS_ADDENDUM = re.compile(r"\W*(?:\w+\s+)?addend(?:um|a)\b", re.IGNORECASE)
_FINDINGS_HEADER = re.compile(r"\bfindings?\s*[:\n]", re.IGNORECASE)
_DAY_AND_MONTH = re.compile(r"(\d\d?)[/.-](\d\d?)[/.-]")
_NUMBER = re.compile(r"v?(\d{1,5}(?:\.\d+)?)", re.IGNORECASE)
_NO_DATE = datetime(1900, 1, 1)

Row = tuple[Entry, dict[str, str]]
"""A row of a user's table, with its cells by role."""


def use_latest_reports(rows: Sequence[Row], table: Path) -> None:
    """Give every reported row of a study the text of its latest final version, and its addenda.

    A study with no final version loses its text. Versions in an unknown order are left as they
    are, and become a conflict if they disagree.
    """
    by_study: dict[str, dict[int, Row]] = defaultdict(dict)
    for place, (entry, cells) in enumerate(rows):
        if not (entry.fault or entry.excluded):
            by_study[entry.study_id][place] = entry, cells
    day_orders = _day_first_readings(cells.get("report_date", "") for _, cells in rows)
    outcomes = defaultdict(list)
    for study in by_study.values():
        if _has_one_patient_and_split(list(study.values())):
            outcomes[_settle(study, day_orders)].append(study[max(study)][0])
    for outcome, entries in outcomes.items():
        if outcome:
            message = f"{table.name}: {len(entries)} studies, such as {entries[0].item}, {outcome}"
            (say if outcome == _REPLACED else warn)(message)


def _settle(study: dict[int, Row], day_orders: set[bool]) -> str:
    """Rewrite one study's rows, which are keyed by their place. Return what to tell the user."""
    reported = [row for row in study.values() if _text(row)]
    final = {place: row for place, row in study.items() if _is_final(row)}
    versions = {
        p: row for p, row in final.items() if _text(row) and not _is_addendum(row, reported)
    }
    if not versions:
        for _, cells in (row for row in reported if not _is_final(row)):
            cells.update(dict.fromkeys((*TEXTS, "addendum"), ""))
        return "" if all(map(_is_final, reported)) else _NOT_FINAL
    outcome = "" if all(map(_is_final, reported)) else _REPLACED
    latest = next(iter(versions.values()))
    if len(set(map(_text, versions.values()))) > 1:
        readings = [_latest(list(versions.values()), day_first) for day_first in day_orders]
        if len({row and _text(row) for row in readings}) > 1:
            return _AMBIGUOUS
        found = readings[0] or _appended(versions, study.keys())
        if not found:
            return ""
        outcome, latest = _REPLACED if readings[0] else _APPENDED, found
    addenda = _addenda(final, versions, latest, min(day_orders))
    for place, row in final.items():
        if place not in versions:
            row[1].update(dict.fromkeys(TEXTS, ""))
    _supersede([row for row in study.values() if _text(row)], latest)
    for row in study.values():  # On a row without the report, addenda would be a second one.
        row[1]["addendum"] = addenda if _text(row) else ""
    return outcome


def _is_final(row: Row) -> bool:
    return _rank(row[1].get("report_status", "")) not in (_WITHDRAWN, _PRELIMINARY)


def _appended(versions: dict[int, Row], own: Collection[int]) -> Row | None:
    """The last version, if it adds an addendum or was appended below other studies' rows.

    Rows that follow each other may as well be the lines of one report, so their order says nothing.
    """
    last = versions[max(versions)]
    earlier = {place: row for place, row in versions.items() if _text(row) != _text(last)}
    appended = [place for place in versions if place not in earlier]
    if min(appended) < max(earlier):
        return None
    text = _whole(last)
    extends = "addend" in text.lower() and all(_whole(row) in text for row in earlier.values())
    is_apart = any(place not in own for place in range(max(earlier), min(appended)))
    return last if extends or is_apart else None


def _addenda(final: dict[int, Row], versions: dict[int, Row], latest: Row, day_first: bool) -> str:
    """The addenda of the latest version. A correction replaces those that came before it."""
    is_corrected = any(_text(row) != _text(latest) for row in versions.values())
    written = max(place for place, row in versions.items() if _text(row) == _text(latest))
    texts = []
    for place, row in final.items():
        if place not in versions:
            own, other = (_time(r[1].get("report_date", ""), day_first) for r in (row, latest))
            is_later = place > written if own is None or other is None else own >= other
            if is_later or not is_corrected:
                texts += [_whole(row), row[1].get("addendum", "")]
        elif _text(row) == _text(latest):
            texts.append(row[1].get("addendum", ""))
    return "\n".join(
        text if _OPENS_AS_ADDENDUM.match(text) else f"ADDENDUM: {text}"
        for text in dict.fromkeys(texts)
        if not is_blank(text)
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


def _whole(row: Row) -> str:
    return " ".join(_text(row)).strip()


def _is_addendum(row: Row, study: list[Row]) -> bool:
    """Whether the row holds an addendum alone, and so is no version of the report."""
    text, status = _whole(row), row[1].get("report_status", "")
    if not (_OPENS_AS_ADDENDUM.match(text) or "addendum" in status.lower()):
        return False
    others = set(map(_whole, study)) - {text}
    return not _FINDINGS_HEADER.search(text) and not any(other in text for other in others)


def _latest(versions: list[Row], day_first: bool) -> Row | None:
    """The date decides, and then a correction wins. A cell that is not understood says nothing."""
    times = [_time(cells.get("report_date", ""), day_first) for _, cells in versions]
    ranks = [_rank(cells.get("report_status", "")) for _, cells in versions]
    known = [[0] * len(versions) if None in values else values for values in (times, ranks)]
    keys = list(zip(*known, strict=True))
    latest = [row for row, key in zip(versions, keys, strict=True) if key == max(keys)]
    return latest[0] if len(set(map(_text, latest))) == 1 else None


def _rank(status: str) -> int | None:
    if is_blank(status) and "pending" not in status.lower():  # Sheets often mark only corrections.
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
        if successor := current.get(_key(row)):
            entry.excluded = SUPERSEDED
            successor.view = entry.view if successor.view == UNKNOWN else successor.view
            successor.acquisition = merged([successor.acquisition, entry.acquisition])


def _key(row: Row) -> str:
    return next((row[1][role] for role in KEYS if row[1].get(role)), "")
