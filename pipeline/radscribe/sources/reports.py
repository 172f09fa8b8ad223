"""From a report's text to the sections of an entry."""

from collections.abc import Mapping
from pathlib import Path

from radscribe.errors import InputError
from radscribe.labeler.sections import parse_sections
from radscribe.sources.entry import MAX_REPORT, Entry
from radscribe.sources.scrub import scrub
from radscribe.tables import decode

TOO_LONG = f"too long: the report has over {MAX_REPORT:,} characters"

# What data frames, databases and spreadsheets write for a missing value.
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "\\n", "-", "?", "unknown"}


def is_blank(cell: str) -> bool:
    return cell.strip().lower() in _BLANKS


def read_file(entry: Entry, path: Path) -> str:
    """The file's text, or nothing and a fault on `entry`."""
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
    """Text that no publisher has de-identified: a whole `report`, or a cell for each section."""
    roles = ("report", "findings", "impression", "indication")
    texts = {role: cells[role] for role in roles if not is_blank(cells.get(role, ""))}
    if any(len(text) > MAX_REPORT for text in texts.values()):
        entry.fault = TOO_LONG
        return entry
    texts = {role: scrub(text, cells.get("names", "")) for role, text in texts.items()}
    whole = texts.pop("report", "")
    # A report with no headers is all that its author wrote, so it serves as either section.
    sections = parse_sections(whole) or {"findings": whole, "impression": whole}
    own = {role: parse_sections(text).get(role, text) for role, text in texts.items()}
    return add_sections(entry, {**sections, **own})


def target(entry: Entry, section: str) -> str:
    """What a model learns to write, on one line; blank where the study lacks it."""
    findings, impression = (
        " ".join(text.split()) if any(map(str.isalpha, text)) else ""
        for text in (entry.findings, entry.impression)
    )
    if section != "both":
        return findings if section == "findings" else impression
    if findings and impression and findings != impression:
        return f"{findings.removesuffix('.')}. {impression}"
    return findings or impression
