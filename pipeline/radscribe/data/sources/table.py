"""A user's own table: a row per image, or a hospital's sheet with a row per study."""

import re
from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.progress import warn
from radscribe.core.tables import Table, is_blank, read_table
from radscribe.data.images.acquisition import parse_year
from radscribe.data.images.attributes import UNKNOWN, parse_age, parse_sex, parse_view
from radscribe.data.images.files import find_images, is_dicom, stem
from radscribe.data.sources import columns, corrections, export, reports
from radscribe.data.sources.entry import SPLIT_NAMES, TRAIN, Entry, Source
from radscribe.data.sources.finder import ImageFinder

_ROUNDED = re.compile(r"\d[.,]\d+E\+\d+", re.IGNORECASE)


def read(source: Source) -> Iterator[Entry]:
    table, roles = _open(source)
    listed = _rows(source, table, roles)
    if "image" not in roles:
        yield from export.join(source, listed)
        return
    finder = ImageFinder(source.images_root)
    for entry, cells in listed:
        if not entry.fault:
            finder.assign_path(entry, cells["image"])
        if entry.patient_id and entry.path and is_dicom(entry.path):
            header = export.header_of(entry, entry.path)
            entry.other_patient_id = header.patient if header else ""
        yield reports.add_own_text(entry, cells)


def rows(source: Source) -> Iterator[corrections.Row]:
    """The table's rows with their final reports. No image is looked for."""
    return _rows(source, *_open(source))


def _rows(source: Source, table: Table, roles: dict[str, str]) -> Iterator[corrections.Row]:
    if not source.is_pool and not roles.keys() & columns.TEXTS:
        warn(_lacks(table, "reports", "report"))
    _warn_of_unread_cells(table, roles)
    listed = deque(_entries(source, table, roles))
    corrections.use_latest_reports(listed, table.path)
    # Each row is released once it is read, so that a long table is not in memory twice.
    return (listed.popleft() for _ in range(len(listed)))


def files(source: Source) -> Iterator[Path]:
    """The files that `read` opens. Other files in the table's folder are left out."""
    table, roles = _open(source)
    yield table.path
    if "image" in roles:
        finder = ImageFinder(source.images_root)
        for row in table.rows:
            yield from finder.find(row[roles["image"]])
    else:
        yield from find_images(source.images_root)
    if "report" in roles:
        paths = (_report_file(source, row[roles["report"]]) for row in table.rows)
        yield from filter(None, paths)


def _open(source: Source) -> tuple[Table, dict[str, str]]:
    assert source.index
    table = read_table(source.index, columns.headings(source.params.columns))
    roles = columns.find_roles(table, source.params.columns, strict=not source.is_pool)
    if not roles.keys() & columns.KEYS:
        raise InputError(_lacks(table, "image paths, accession numbers or study UIDs", "image"))
    return table, roles


def _lacks(table: Table, what: str, role: str) -> str:
    return (
        f"{table.path} has no column of {what}; its columns are {', '.join(table.columns)}. "
        f"Head one `{role}`, or name it with source.columns.{role}"
    )


def _entries(source: Source, table: Table, roles: dict[str, str]) -> Iterator[corrections.Row]:
    has_split = "split" in roles and any(row[roles["split"]] for row in table.rows)
    written = {row[roles["image"]].replace("\\", "/") for row in table.rows if "image" in roles}
    stem_counts = Counter(map(stem, written))
    # The time of day may have a column of its own, as in `report_date` and `report_time`.
    date_column = roles.get("report_date", "")
    time_column = re.sub(r"(?<![a-z])date(?![a-z])", "time", date_column)
    has_time = time_column != date_column and time_column in table.columns
    for index, (where, row) in enumerate(table.located()):
        cells = {role: row[column] for role, column in roles.items()}
        for role in ("study_id", "split"):
            if is_blank(cells.get(role, "")):
                cells[role] = ""
        if has_time:
            cells["report_date"] = f"{cells['report_date']} {row[time_column]}".strip()
        cells["names"] = " ".join(row.get(column, "") for column in columns.NAME_COLUMNS)
        key = columns.image_key(cells)
        study_id = cells["study_id"] or cells.get("accession") or cells.get("study_uid")
        name = key.replace("\\", "/")
        study_id = study_id or (name if stem_counts[stem(name)] > 1 else stem(name)) or where
        entry = Entry.from_row(f"{where}: {key[:300]}", study_id, row, roles)
        if has_split and not source.is_pool:
            entry.split = SPLIT_NAMES.get(cells["split"].lower())
            if entry.split is None:
                raise InputError(
                    f"{where}: the split is {cells['split'][:40]!r}; "
                    "write train, validation, test or pool"
                )
        elif row.get(columns.WORKLIST_COLUMN) == columns.WORKLIST_MARK and not source.is_pool:
            # Chosen studies are rich in disease, and would bias validation and test.
            entry.split = TRAIN
        if any(map(_ROUNDED.fullmatch, (entry.study_id, entry.patient_id))):
            entry.fault = "a spreadsheet rounded the id, as in 1.2E+15: export that column as text"
        if file := _report_file(source, cells.get("report", "")):
            cells["report"] = reports.read_file(entry, file)
        table.rows[index] = {}
        yield entry, cells


def _report_file(source: Source, cell: str) -> Path | None:
    """A report cell may name a text file in place of holding the text."""
    if cell.lower().endswith(".txt") and "\n" not in cell and len(cell) < 250:
        return source.root / cell.replace("\\", "/")
    return None


def _warn_of_unread_cells(table: Table, roles: dict[str, str]) -> None:
    parsers = {"view": parse_view, "age": parse_age, "sex": parse_sex, "year": parse_year}
    for role in (role for role in parsers if role in roles):
        cells = zip(table.lines, (row[roles[role]] for row in table.rows), strict=True)
        unread = [
            f"{cell[:40]!r} on line {line}"
            for line, cell in cells
            if not is_blank(cell) and parsers[role](cell) in (None, UNKNOWN)
        ]
        if unread:
            warn(
                f"{table.path}: {role} is taken as unknown in {len(unread)} rows, "
                f"such as {unread[0]}"
            )
