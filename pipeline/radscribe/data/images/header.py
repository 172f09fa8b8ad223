"""What a DICOM header says about its image."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TYPE_CHECKING

from radscribe.data.images import attributes
from radscribe.data.images.acquisition import Acquisition, parse_projection, parse_year

if TYPE_CHECKING:  # pydicom is slow to import, so that waits for the first DICOM file.
    from pydicom import Dataset

_CHEST = re.compile(r"CHEST|THORA(?!CIC|COL)|TORA[XC]|LUNG|PULM|HEART|CXR|BRUST|POUMON")
# A body part is a field of its own, and any other than the chest counts. A description is free
# text, where only these words do.
_OTHER_PARTS = re.compile(
    r"\b(ABD(?:OMEN|O)?|KUB|PELVIS|HIP|[CTL]?SPINE|SKULL|NECK|SHOULDER|CLAVICLE|SCAPULA|STERNUM"
    r"|HUMERUS|ELBOW|FOREARM|WRIST|HAND|FEMUR|KNEE|ANKLE|FOOT)\b"
)
_OTHER_VIEWS = {
    "oblique": re.compile(r"\b(OBL\w*|[RL][AP]O|[RL]LO)\b"),
    "decubitus": re.compile(r"\b(DECUB\w*|[RL]LD)\b"),
}
_BONE_IMAGE = re.compile(r"\bBONES?\b(?! (SUPP|REMOV|SUBTR))")
_DERIVED = re.compile(r"\b(DERIVED|SOFT|SUBTR\w*|SUPPRESS\w*|ENHANC\w*|(LOW|HIGH) ENERGY)\b")
_REJECTED = re.compile(r"\bREJECT")
_REJECTION_NOTES = {"113001", "113037", "113038"}
"""The document titles for quality, patient safety and a wrong worklist entry (PS3.16 CID 7010)."""
_NAME_TAGS = (
    "PatientName",
    "ReferringPhysicianName",
    "PerformingPhysicianName",
    "NameOfPhysiciansReadingStudy",
)


@dataclass(frozen=True, slots=True)
class Header:
    """UIDs join files to reports and to each other, and `names` are removed from reports.

    Neither is stored.
    """

    accession: str
    study_uid: str
    instance_uid: str
    patient: str
    """A pseudonym, or blank."""
    patient_name: str
    """Its letters and digits alone, for comparison."""
    names: str
    view: str
    age: float | None
    sex: str | None
    acquisition: Acquisition
    taken: str
    """The date and time of the exposure, as text that sorts."""
    for_processing: bool
    """The detector's raw output, which is not meant to be read."""
    demerits: int
    """0 for an original exposure, and more for a copy, for raw data and for a rejected one."""
    not_a_chest_film: str
    """Why the file is no chest radiograph, whatever its pixels show, or blank."""
    doubt: str
    """Another body part or view that the tags name, or blank. The pixels can overrule it."""
    rejects: tuple[str, ...]
    """If the file is a rejection note, the `instance_uid` of each image that it withdraws."""


def parse_header(dataset: Dataset) -> Header:
    text = partial(_text, dataset)
    view_names = [
        text("ViewPosition"),
        *_codes(dataset, "ViewCodeSequence"),
        text("SeriesDescription"),
    ]
    views = map(attributes.parse_view, view_names)
    kind = getattr(dataset.get("SOPClassUID"), "name", "")
    made = _words(text("ImageType"), text("SeriesDescription"))
    raw = text("PresentationIntentType").upper() == "FOR PROCESSING" or "For Processing" in kind
    copied = "Secondary Capture" in kind or "SECONDARY" in made
    rejected = _REJECTED.search(_words(made, text("ImageComments")))
    rejected_or_test = bool(rejected) or text("QualityControlImage").upper() == "YES"
    return Header(
        accession=text("AccessionNumber"),
        study_uid=text("StudyInstanceUID"),
        instance_uid=text("SOPInstanceUID"),
        patient=text("PatientID") and attributes.pseudonym(text("PatientID")),
        patient_name=re.sub(r"[\W_]", "", text("PatientName").casefold()),
        names=" ".join(map(text, _NAME_TAGS)),
        view=next((view for view in views if view != attributes.UNKNOWN), attributes.UNKNOWN),
        # Anonymisers write 000Y for any age. An infant's is given in days, weeks or months.
        age=attributes.parse_age(text("PatientAge"))
        or _years(text("PatientBirthDate"), text("StudyDate")),
        sex=attributes.parse_sex(text("PatientSex")),
        acquisition=Acquisition(
            projection=parse_projection(*view_names),
            scanner=f"{text('Manufacturer')} {text('ManufacturerModelName')}".strip() or None,
            site=text("InstitutionName") or None,
            accession=text("AccessionNumber") or None,
            year=parse_year(text("StudyDate") or text("AcquisitionDate") or text("ContentDate")),
        ),
        taken=text("AcquisitionDateTime")
        or text("AcquisitionDate") + text("AcquisitionTime")
        or text("ContentDate") + text("ContentTime"),
        for_processing=raw,
        demerits=copied + 2 * bool(_DERIVED.search(made)) + 4 * raw + 8 * rejected_or_test,
        not_a_chest_film=_other_object(dataset, kind, made),
        doubt=_other_part(dataset) or _other_view(view_names),
        rejects=_rejects(dataset),
    )


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()


def _words(*texts: str) -> str:
    return " ".join(re.findall(r"[A-Z]+", " ".join(texts).upper()))


def _codes(dataset: Dataset, sequence: str, keyword: str = "CodeMeaning") -> list[str]:
    return [_text(code, keyword) for code in dataset.get(sequence) or []]


def _years(born: str, seen: str) -> float | None:
    try:
        days = (date.fromisoformat(seen) - date.fromisoformat(born)).days
    except ValueError:
        return None
    return attributes.parse_age(str(int(days // 365.25)))


def _other_object(dataset: Dataset, kind: str, made: str) -> str:
    if not attributes.is_radiography(modality := _text(dataset, "Modality")):
        return f"not a radiograph: modality {modality[:16]}"
    if "Storage" in kind and "Image" not in kind:
        return f"not a radiograph: {kind}"
    if int(_text(dataset, "NumberOfFrames") or 1) > 1:
        return "not a radiograph: several frames"
    # It has the outline of a chest, but the lungs have been subtracted.
    return "not a radiograph: a dual-energy bone image" if _BONE_IMAGE.search(made) else ""


def _other_part(dataset: Dataset) -> str:
    regions = _codes(dataset, "AnatomicRegionSequence")
    part = _words(_text(dataset, "BodyPartExamined")) or _words(*regions)
    description = _words(_text(dataset, "SeriesDescription"))
    if part and not _CHEST.search(part):
        return f"not a chest: body part {part[:16]}"
    if not _CHEST.search(description) and (named := _OTHER_PARTS.search(description)):
        return f"not a chest: body part {named[0]}"
    return ""


def _other_view(view_names: list[str]) -> str:
    named = (name for name, words in _OTHER_VIEWS.items() if words.search(_words(*view_names)))
    return next((f"not a frontal view: {name}" for name in named), "")


def _rejects(dataset: Dataset) -> tuple[str, ...]:
    if _REJECTION_NOTES.isdisjoint(_codes(dataset, "ConceptNameCodeSequence", "CodeValue")):
        return ()
    cited = (one for one in dataset.iterall() if one.keyword == "ReferencedSOPInstanceUID")
    return tuple(str(one.value) for one in cited if one.value)
