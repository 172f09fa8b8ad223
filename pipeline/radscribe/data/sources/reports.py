"""Reads a report's text and fills an entry's findings, impression and indication."""

import re
from collections.abc import Mapping
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.progress import warn
from radscribe.core.tables import decode
from radscribe.data.sources.entry import MAX_REPORT, Entry
from radscribe.text.deidentification.scrub import scrub
from radscribe.text.labeler.sections import parse_sections

TOO_LONG = f"too long: the report has over {MAX_REPORT:,} characters"

# Excel takes a report that starts with a dash for a formula.
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]{3,9}[!?]")
# What data frames, databases and spreadsheets write for a missing value.
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "\\n", "-", "?", "unknown"}
_BLANKS |= {"n.a", "nat", "nil", "pending", "not available", "not applicable", "no report"}


def is_blank(cell: str) -> bool:
    return cell.strip(" \t\r\n.()[]").lower() in _BLANKS


def read_file(entry: Entry, path: Path) -> str:
    """The file's text. If it cannot be read, set `entry.fault` and return an empty string."""
    try:
        if path.stat().st_size <= 4 * MAX_REPORT:
            return decode(path.read_bytes(), path)
        entry.fault = TOO_LONG
    except InputError:
        entry.fault = "corrupt: the report file is not readable text"
    except OSError:
        entry.fault = "missing: no such report file"
    return ""


def add_sections(entry: Entry, sections: Mapping[str, str]) -> Entry:
    entry.findings = sections.get("findings", "")
    entry.impression = sections.get("impression", "")
    entry.indication = sections.get("indication", "")
    return entry


def add_own_text(entry: Entry, cells: Mapping[str, str]) -> Entry:
    """De-identify a user's own text and add it: a whole `report`, or a cell for each section."""
    roles = ("report", "findings", "impression", "indication")
    texts = {role: cells[role] for role in roles if not is_blank(cells.get(role, ""))}
    if any(len(text) > MAX_REPORT for text in texts.values()):
        entry.fault = TOO_LONG
        return entry
    if any(map(_SPREADSHEET_ERROR.fullmatch, texts.values())):
        entry.fault = "corrupt: a spreadsheet replaced the report with an error such as #NAME?"
        return entry
    texts = {role: scrub(text, cells.get("names", "")) for role, text in texts.items()}
    whole = texts.pop("report", "")
    own = {role: parse_sections(text).get(role, text) for role, text in texts.items()}
    add_sections(entry, {**_own_sections(whole), **own})
    warn_if_unread(entry, whole)
    return entry


def warn_if_unread(entry: Entry, report: str) -> None:
    """Name a row whose `report` has text, none of which became its findings or impression."""
    if entry.item and any(map(str.isalpha, report)) and not target(entry, "both"):
        warn(
            f"{entry.item}: the report has text but no findings or impression, so its study "
            "counts as one without a report"
        )


def _own_sections(report: str) -> dict[str, str]:
    sections = parse_sections(report)
    if not sections:  # a report with no headers serves as both findings and impression
        return {"findings": report, "impression": report}
    return sections


def target(entry: Entry, section: str) -> str:
    """What a model learns to write, on one line; blank where the study lacks it."""
    findings, impression = (
        " ".join(text.split()) if any(map(str.isalpha, text)) and not is_blank(text) else ""
        for text in (entry.findings, entry.impression)
    )
    if section != "both":
        return findings if section == "findings" else impression
    if findings and impression and findings != impression:
        return f"{findings.removesuffix('.')}. {impression}"
    return findings or impression
