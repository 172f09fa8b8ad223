"""Reads and writes the CheXpert labeler's file formats."""

import csv
import io
import re
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.progress import warn
from radscribe.core.tables import MAX_CELL, SUFFIXES, decode, fold, read_table
from radscribe.text.labeler import Labeler, ReportLabels
from radscribe.text.labeler.labels import CHEXPERT_LABELS, CHEXPERT_NAMES, DISEASES
from radscribe.text.labeler.lexicon import PATTERNS

_VALUES = {"positive": "1.0", "negative": "0.0", "uncertain": "-1.0", None: ""}
_HEADERS = {"report", "reports", "report_text", "text", "findings", "impression"}
_EXCEL_PREAMBLE = re.compile(r'\A"?sep=."?(?=[\r\n])')
_USE_COLUMN = "name the column of reports with --column"


def columns(labeler: Labeler, everything: bool) -> dict[str, str]:
    """The heading and the label of each of the output's columns after `Reports`."""
    added = (name for name in labeler.diseases if everything or name not in DISEASES)
    labels = (*CHEXPERT_LABELS, *added, *(labeler.patterns if everything else ()))
    return {CHEXPERT_NAMES.get(label, label): label for label in labels}


def cell(labels: ReportLabels, name: str) -> str:
    if name in PATTERNS:
        return "1.0" if name in labels.patterns else "0.0"
    return _VALUES[labels.diseases.get(name)]


def read_column(path: Path, column: str, id_column: str | None) -> list[tuple[str, str]]:
    """A table's reports, each after its id. Without `id_column`, they are numbered from 1."""
    table = read_table(path, require=[fold(name) for name in (column, id_column) if name])
    return [
        (row[fold(id_column)] if id_column else str(number), row[fold(column)])
        for number, row in enumerate(table.rows, 1)
    ]


def read_reports(path: Path) -> list[tuple[str, str]]:
    """CheXpert's input: a CSV file of one column, with no header."""
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a file' if path.is_dir() else 'missing'}")
    if path.name.lower().endswith(SUFFIXES) and path.suffix.lower() not in (".csv", ".tsv"):
        raise InputError(f"{path} is a table: {_USE_COLUMN}")
    csv.field_size_limit(MAX_CELL)
    text = _EXCEL_PREAMBLE.sub("", decode(path.read_bytes(), path))
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, strict=True)
    texts: list[str] = []
    blank_lines, start = [], 0
    try:
        for cells in reader:
            if lines[start].strip(" \t\r\n,;"):
                texts.append(_report(cells, path, start + 1))
            else:
                blank_lines.append(len(texts))
            start = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start + 1}: {error}. Look for a double quote that is not closed or "
            f"doubled, or, if this is a table, {_USE_COLUMN}"
        ) from None
    if skipped := sum(place < len(texts) for place in blank_lines):
        warn(f'{path}: skipped {skipped} blank lines; an empty report keeps its row if written ""')
    if texts and fold(texts[0]) in _HEADERS:
        warn(f"{path}: took the first row, {texts.pop(0)!r}, for a header")
    if not texts:
        raise InputError(f"{path} holds no reports")
    return [(str(number), text) for number, text in enumerate(texts, 1)]


def _report(cells: list[str], path: Path, line: int) -> str:
    # Prose that was left unquoted has a space after each comma, and a table's row does not.
    text = ",".join(cells).rstrip(",") if len(cells) > 1 else cells[0]
    names = re.split(r"[,;\t|]", text) if len(text) < 500 and "." not in text else []
    is_header = len(names) > 1 and any(fold(name) in _HEADERS for name in names)
    if is_header or any(cell and not cell.startswith(" ") for cell in cells[1:]):
        raise InputError(
            f"{path}, line {line} has more than one column. Put each report in double quotes, "
            f"or {_USE_COLUMN}"
        )
    return text.replace("\r\n", "\n").strip()
