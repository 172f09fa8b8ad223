"""How, where and when an image was taken. Results are broken down by these subgroups."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import datetime, timedelta
from typing import Any

from radscribe.data.images.attributes import view_words

_DAY_NUMBER = re.compile(r"[345]\d{4}([.,]\d+)?(?= |$)")
_PROJECTIONS = {"pa": "PA", "posteroanterior": "PA", "ap": "AP", "anteroposterior": "AP"}
# De-identification moves dates outside these years: to 1900, or in MIMIC-CXR to after 2100.
_YEAR = re.compile(r"(?<!\d)(19[5-9]\d|20\d\d)(?:[01]\d[0-3]\d(?:\d{4}|\d{6})?)?(?!\d)")


@dataclass(frozen=True, slots=True)
class Acquisition:
    """Each field is a column of the study tables, and is None where it is not known."""

    projection: str | None = None
    """PA or AP."""
    scanner: str | None = None
    site: str | None = None
    accession: str | None = None
    year: int | None = None


def merged(sources: Iterable[Acquisition]) -> Acquisition:
    """Take each field from the first of `sources` that knows it."""
    known: dict[str, Any] = {}
    for source in sources:
        for field in fields(Acquisition):
            if value := getattr(source, field.name):
                known.setdefault(field.name, value)
    return Acquisition(**known)


def parse_projection(*texts: str) -> str | None:
    """PA or AP, from the first text that names just one of them."""
    for text in texts:
        if len(named := {_PROJECTIONS.get(word) for word in view_words(text)} - {None}) == 1:
            return named.pop()
    return None


def without_day_number(cell: str) -> str:
    """A cell that holds Excel's number for a day of 1982 to 2064 becomes that date and time."""
    if not (number := _DAY_NUMBER.match(cell)):
        return cell
    moment = datetime(1899, 12, 30) + timedelta(float(number[0].replace(",", ".")))
    return str(moment).removesuffix(" 00:00:00") + cell[number.end() :]


def parse_year(text: str) -> int | None:
    """The four-digit year of `2021`, `20210304`, `4 March 2021` or Excel's `44259`."""
    match = _YEAR.search(without_day_number(text))
    return int(match[1]) if match else None
