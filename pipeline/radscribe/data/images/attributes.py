"""View, age, sex and identity, from the many ways in which headers and tables spell them."""

import hashlib
import re

FRONTAL, LATERAL, UNKNOWN = "frontal", "lateral", "unknown"
MAX_AGE = 120

_FRONTAL_WORDS = {"pa", "ap", "f", "frontal", "front", "posteroanterior", "anteroposterior"}
_LATERAL_WORDS = {"l", "ll", "rl", "lat", "lateral", "side"}
_AGE = re.compile(r"(\d+(?:[.,]\d+)?)\s*\+?\s*(?:([ymwd])[a-z/. ]*)?")
_PER_YEAR = {"y": 1, "m": 12, "w": 52, "d": 365}
_SEXES = {"f": "F", "female": "F", "woman": "F", "w": "F", "m": "M", "male": "M", "man": "M"}
_RADIOGRAPHY = {"", "cr", "dx", "dr", "rg", "xr", "cxr", "ot", "sc"}
_PSEUDONYM = re.compile(r"id-[0-9a-f]{16}")


def view_words(text: str) -> set[str]:
    """`P.A.` and `postero-anterior` are one word each."""
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=ero)[- ]|\.", "", text.lower())))


def parse_view(text: str) -> str:
    """A title such as "PA and lateral" describes the study, and leaves the image unknown."""
    words = view_words(text)
    frontal, lateral = bool(words & _FRONTAL_WORDS), bool(words & _LATERAL_WORDS)
    return UNKNOWN if frontal == lateral else FRONTAL if frontal else LATERAL


def parse_age(text: str) -> float | None:
    """Years, from `61`, `61,5`, `90+`, `61 years` or DICOM's `061Y` and `018M`."""
    match = _AGE.fullmatch(text.strip().lower())
    if not match:
        return None
    years = float(match[1].replace(",", ".")) / _PER_YEAR[match[2] or "y"]
    return years if years <= MAX_AGE else None


def parse_sex(text: str) -> str | None:
    return _SEXES.get(text.strip().lower())


def is_radiography(modality: str) -> bool:
    plain = re.sub(r"[^a-z]", "", modality.lower())
    return plain in _RADIOGRAPHY or "xray" in plain or "radiogra" in plain


def pseudonym(identifier: str) -> str:
    """A stable hash of an id. The pseudonym of a pseudonym is the same pseudonym.

    It ignores case and leading zeros, which spreadsheets lose, so that a patient is recognised
    across a sheet and a header.
    """
    if _PSEUDONYM.fullmatch(identifier):
        return identifier
    plain = identifier.strip().casefold().lstrip("0")
    return "id-" + hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:16]
