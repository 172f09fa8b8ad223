"""Tables as people and spreadsheets save them: CSV, TSV, Excel, Parquet and JSON Lines."""

import csv
import gzip
import io
import json
import re
import unicodedata
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from statistics import mode
from typing import NamedTuple, TextIO

from radscribe.core.errors import InputError, as_input_error
from radscribe.core.files import atomic_write

SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".xlsx", ".xlsm", ".parquet", ".jsonl", ".ndjson")
MAX_CELL = 1_000_000
MAX_ROWS, MAX_CELLS, MAX_BYTES = 2_000_000, 20_000_000, 1_000_000_000

_MAX_RATIO, _ALWAYS_UNPACKED = 100, 20_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[,\xa0\u202f]\d{3})+)(?:[.,]00?)?")
_ROUNDED = re.compile(r"\d([.,]\d+E\+?|E\+)\d+", re.IGNORECASE)
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # Exports write this to keep leading zeros in Excel.
# What data frames, databases and spreadsheets write for a missing value.
_BLANKS = {"", "na", "n/a", "#n/a", "nan", "<na>", "null", "none", "\\n", "-", "?", "unknown"}
_BLANKS |= {"n.a", "nat", "nil", "pending", "not available", "not applicable", "no report"}

# A row's line in the file, and its cells.
_Record = tuple[int, list[str]]


class _Header(NamedTuple):
    hits: int
    """How many of its cells are expected names."""
    width: int
    line: int


@dataclass(frozen=True)
class Table:
    path: Path
    columns: list[str]
    rows: list[dict[str, str]]
    lines: list[int]
    """The line of the file, or row of the sheet, on which each row starts."""

    def located(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row, after the file and line by which messages and rejects name it."""
        for line, row in zip(self.lines, self.rows, strict=True):
            yield f"{self.path.name}, line {line}", row

    def require(self, *names: str) -> None:
        for name in names:
            if name not in self.columns:
                raise InputError(
                    f"{self.path} has no column {name}; its columns are {', '.join(self.columns)}"
                )


def fold(name: str) -> str:
    """A column's name in lower_snake_case, without accents."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", plain).lower()))


def is_blank(cell: str) -> bool:
    return cell.strip(" \t\r\n.()[]").lower() in _BLANKS


def plain_id(cell: str) -> str:
    """An id as it was before a spreadsheet took it for a number, as in `10450.0` or `10,450`."""
    if number := _WHOLE_NUMBER.fullmatch(cell):
        return re.sub(r"\D", "", number[1])
    return "" if is_blank(cell) else cell


def is_rounded(cell: str) -> bool:
    """Whether a spreadsheet has dropped an id's last digits, as in `1.23457E+15`."""
    return bool(_ROUNDED.fullmatch(cell))


def decode(data: bytes, name: object) -> str:
    """The text of a file in one of the encodings that Excel and Notepad write."""
    from ftfy import guess_bytes

    with suppress(UnicodeError):
        text, _ = guess_bytes(data)
        if "\0" not in text:
            return text.removeprefix("\ufeff")
    raise InputError(f"{name} is not readable text: save it as UTF-8")


def unpacked_limit(path: Path) -> int:
    """The most bytes that a packed file may hold. Real tables and images shrink far less."""
    return max(_ALWAYS_UNPACKED, _MAX_RATIO * path.stat().st_size)


def _check_size(path: Path, size: int, limit: int = MAX_BYTES) -> None:
    if size > (limit := min(limit, MAX_BYTES)):
        raise InputError(
            f"{path} holds over {limit // 10**6:,} MB. The limit is {MAX_BYTES // 10**6:,} MB for "
            f"a table, and {_MAX_RATIO} times its own size for a packed one"
        )


def read_table(
    path: Path,
    expect: Collection[str] = (),
    *,
    require: Collection[str] = (),
    header_only: bool = False,
) -> Table:
    """Read every cell as text.

    `expect` names likely header cells. They find the header under title rows and the right sheet
    of a workbook, and a column that matches one but for case and spacing takes its spelling.
    `require` names such columns that the table must have.
    """
    if not path.is_file():
        raise InputError(f"{path} is {'a folder, not a table' if path.is_dir() else 'missing'}")
    _check_size(path, path.stat().st_size)
    wanted = {_letters_and_digits(name): fold(name) for name in (*require, *expect)}
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path}: {suffix} files are not read; save it as .xlsx or CSV")
    if suffix == ".parquet":
        records = _parquet(path)
    elif suffix in (".jsonl", ".ndjson"):
        records = _json_lines(path)
    elif suffix in (".xlsx", ".xlsm"):
        records = _workbook(path, wanted)
    else:
        records = _delimited(path, wanted)
    table = _table(path, islice(_limited(path, records), 1 if header_only else None), wanted)
    table.require(*require)
    return table


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write UTF-8. Text that a spreadsheet would run gets an apostrophe, which reading removes."""
    with atomic_write(path) as partial, partial.open("w", encoding="utf-8", newline="") as file:
        print_csv(file, header, rows)


def print_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    out = csv.writer(file)
    out.writerow(map(_escape_formula, header))
    out.writerows(map(_escape_formula, row) for row in rows)


def _escape_formula(cell: object) -> object:
    runs = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if runs else cell


def _letters_and_digits(name: str) -> str:
    return fold(name).replace("_", "")


def _text(value: object) -> str:
    if value is None or value != value:  # Data frames write a blank as NaN.
        return ""
    if isinstance(value, float) and value.is_integer():  # A float holds 15 digits for certain.
        return str(int(value)) if abs(value) < 1e15 else f"{value:E}"
    text = unicodedata.normalize("NFC", str(value)).replace("\r\n", "\n").strip()
    if text.startswith("'") and _FORMULA.match(text, 1):
        return text[1:].strip()
    kept = _KEPT_AS_TEXT.fullmatch(text)
    return kept[1] if kept else text


def _check_cells(path: Path, rows: int, width: int) -> None:
    if rows > MAX_ROWS or rows * width > MAX_CELLS:
        raise InputError(f"{path} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")


def _limited(path: Path, records: Iterable[_Record]) -> Iterator[_Record]:
    width = 0  # A short row is filled up to the table's width.
    for rows, record in enumerate(records):
        _check_cells(path, rows, width := max(width, len(record[1])))
        yield record


def _table(path: Path, records: Iterable[_Record], wanted: dict[str, str]) -> Table:
    """Build a table from `records`, of which the first that is not empty is the header."""
    filled = (record for record in records if any(record[1]))
    first = next(filled, None)
    if first is None:
        raise InputError(f"{path} is empty")
    header = first[1]
    names: dict[int, str] = {}
    for place, cell in enumerate(header):
        name = wanted.get(_letters_and_digits(cell), fold(cell))
        if name in names.values() and name in wanted.values():
            raise InputError(f"{path} has two columns named {name}: rename or remove one")
        if name:
            names[place] = f"{name}_{place + 1}" if name in names.values() else name
    width = max(names, default=0) + 1
    rows, lines = [], []
    for line, cells in filled:
        if any(cells[width:]):
            raise InputError(
                f"{path}, line {line}: more cells than the header on line {first[0]} has names. "
                "Name every column, and put text that holds the separator in double quotes"
            )
        if cells != header:  # Files that were joined end to end repeat the header.
            cells += [""] * (width - len(cells))
            rows.append({name: cells[place] for place, name in names.items()})
            lines.append(line)
    return Table(path, list(names.values()), rows, lines)


def _find_header(records: Iterable[_Record], wanted: dict[str, str]) -> _Header:
    head = []
    with suppress(InputError):  # A wrong separator can break the quoting, which is no error yet.
        for line, cells in islice((record for record in records if any(record[1])), _HEADER_WITHIN):
            names = {_letters_and_digits(cell) for cell in cells if len(cell) < 100}
            head.append(_Header(len(names & wanted.keys()), sum(map(bool, cells)), line))
    if not head:
        return _Header(0, 0, 0)
    if any(row.hits for row in head):
        return max(head, key=lambda row: (row.hits, min(row.width, 2)))
    usual = mode(row.width for row in reversed(head))  # A title fills fewer cells than a row does.
    return next(row for row in head if row.width >= min(usual, 2))


def _delimited(path: Path, wanted: dict[str, str]) -> Iterator[_Record]:
    data = _gunzipped(path) if path.suffix.lower() == ".gz" else path.read_bytes()
    text = re.sub(r'\A"?sep=."?(?=[\r\n])', "", decode(data, path))
    if '"' not in text:  # Each line is then a row, so a table with too many need not be parsed.
        _check_cells(path, text.count("\n") - 1, 1)
    headers = {s: _find_header(_split(path, text[: 2 * MAX_CELL], s), wanted) for s in _SEPARATORS}
    separator, header = max(headers.items(), key=lambda pair: (pair[1].hits, pair[1].width))
    return (record for record in _split(path, text, separator) if record[0] >= header.line)


def _gunzipped(path: Path) -> bytes:
    errors = as_input_error(f"{path} cannot be unpacked", OSError, EOFError, zlib.error)
    with errors, gzip.open(path) as file:
        size = file.seek(min(unpacked_limit(path), MAX_BYTES) + 1)  # It stops at the end.
        _check_size(path, size, unpacked_limit(path))
        file.rewind()
        return file.read()


def _split(path: Path, text: str, separator: str) -> Iterator[_Record]:
    csv.field_size_limit(MAX_CELL)
    lines = (match[0] for match in _LINE.finditer(text))  # StringIO would need far more memory.
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, [_text(cell) for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"{path}, line {line}: {error}. Look for a double quote that is not closed or doubled"
        ) from None


def _workbook(path: Path, wanted: dict[str, str]) -> Iterator[_Record]:
    import openpyxl

    def shown(value: object, number_format: str | None) -> str:
        if isinstance(value, int | float) and re.fullmatch("0+", number_format or ""):
            return _text(value).zfill(len(number_format or ""))
        return _text(value).replace("_x000D_", "")

    sheets: dict[str, list[_Record]] = {}
    # openpyxl lets zip, XML and key errors through.
    errors = as_input_error(f"{path} is not a readable Excel workbook", Exception)
    with errors, warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        _check_size(path, size, unpacked_limit(path))
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # Some exporters state them wrongly.
                rows = ([shown(c.value, c.number_format) for c in row] for row in sheet.rows)
                sheets[sheet.title] = list(_limited(path, enumerate(rows, 1)))
    headers = {title: _find_header(records, wanted) for title, records in sheets.items()}
    most = max((header.hits for header in headers.values()), default=0)
    best = [title for title, header in headers.items() if header.width and header.hits == most]
    if most and len(best) > 1:
        raise InputError(f"{path}: sheets {' and '.join(best)} each hold such a table; keep one")
    return (row for title in best[:1] for row in sheets[title] if row[0] >= headers[title].line)


def _parquet(path: Path) -> Iterator[_Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with as_input_error(f"{path} is not a readable Parquet file", pa.ArrowException, OSError):
        file, size = pq.ParquetFile(path), 0
        _check_cells(path, file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        _check_size(path, sum(group.total_byte_size for group in groups))
        yield 0, file.schema_arrow.names
        lines = count(1)
        for batch in file.iter_batches(256):  # A repeated value is stored once, and grows here.
            _check_size(path, size := size + batch.nbytes)
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield next(lines), [_text(value) for value in row]


def _json_lines(path: Path) -> Iterator[_Record]:
    entries = {}
    for line, text in enumerate(io.StringIO(decode(path.read_bytes(), path), newline=None), 1):
        if text.strip():
            with as_input_error(f"{path}, line {line} is not JSON", ValueError, RecursionError):
                entries[line] = json.loads(text)
            if not isinstance(entries[line], dict):
                raise InputError(f"{path}, line {line}: each line must be one JSON object")
    keys = list(dict.fromkeys(key for entry in entries.values() for key in entry))
    yield 0, keys
    for line, entry in entries.items():
        yield line, [_text(entry.get(key)) for key in keys]
