"""A draft as a DICOM structured report (PS3.16, TID 2000) that belongs to its source study."""

import json
import re
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from highdicom import sr
from pydicom import Dataset
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from radscribe import __version__
from radscribe.api.draft import Draft, json_row
from radscribe.api.images import InputImage
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write

NOTICE = (
    "Machine-made draft, written by radscribe. No radiologist has verified it, and it is not a "
    "diagnosis."
)
_SERIES_NUMBER = 900
_CONTAINS = sr.RelationshipTypeValues.CONTAINS
_TITLE = Code("18748-4", "LN", "Diagnostic Imaging Report")
_FINDINGS = Code("59776-5", "LN", "Findings")
_IMPRESSIONS = Code("19005-8", "LN", "Impressions")
_SUMMARY = Code("55112-7", "LN", "Summary")

_UID = re.compile(r"[0-9][0-9.]{0,63}")
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
# A report must have these even if they are empty, and de-identified images often lack them.
_REQUIRED = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_OPTIONAL = ("IssuerOfPatientID", "StudyDescription")


def save_report(
    draft: Draft, views: Sequence[InputImage], unread: Sequence[InputImage], folder: Path
) -> Path:
    """Write `<StudyInstanceUID>.sr.dcm`. `views` are the images that the draft was made from."""
    if not (views and views[0].study_uid):
        raise InputError(
            f"{draft.image}: a structured report needs a DICOM image with a StudyInstanceUID"
        )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Warnings about a malformed name would print the name.
        read, others = (
            [_reference(one) for one in some if one.study_uid] for some in (views, unread)
        )
        try:
            document = _document(draft, read, others)
        except (ValueError, TypeError, KeyError):  # The error's text can quote the header.
            raise InputError(
                f"{draft.image}: no structured report can be made, because the image's patient, "
                "study or SOP class attributes are not valid DICOM"
            ) from None
        path = folder / f"{document.StudyInstanceUID}.sr.dcm"
        with atomic_write(path) as partial:
            document.save_as(partial, enforce_file_format=True)
    return path


def _reference(image: InputImage) -> Dataset:
    """The attributes that identify an image, its study and its patient, as Unicode."""
    source, reference = image.dataset(), Dataset()
    for keyword in (*_UIDS, *_REQUIRED, *(one for one in _OPTIONAL if one in source)):
        value = str(source.get(keyword) or "").strip()
        if keyword in _UIDS and not _UID.fullmatch(value):
            raise InputError(f"{image.name}: a structured report needs a valid {keyword}")
        setattr(reference, keyword, value)
    if reference.PatientSex not in ("F", "M", "O"):
        reference.PatientSex = ""
    return reference


def _document(draft: Draft, read: list[Dataset], unread: list[Dataset]) -> Dataset:
    # The same draft of the same images gets the same UIDs, so an archive stores it only once.
    row = json_row(draft) | {"image": [one.SOPInstanceUID for one in (*read, *unread)]}
    identity = json.dumps([__version__, row])
    return sr.EnhancedSR(
        evidence=[*read, *unread],
        content=_content(draft, read),
        series_instance_uid=generate_uid(entropy_srcs=["series", identity]),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=generate_uid(entropy_srcs=["instance", identity]),
        instance_number=1,
        is_complete=False,
        is_final=False,
        is_verified=False,
        manufacturer="radscribe",
        manufacturer_model_name="radscribe",
        software_versions=__version__,
        series_description="Machine-made draft report (unverified)",
        specific_character_set="ISO_IR 192",
    )


def _content(draft: Draft, read: list[Dataset]) -> sr.ContainerContentItem:
    device = sr.DeviceObserverIdentifyingAttributes(
        uid=generate_uid(entropy_srcs=["model", str(draft.model_id)]),
        name="radscribe",
        model_name=draft.model_id,
    )
    images = [
        sr.ImageContentItem(
            codes.DCM.SourceImageForImageProcessingOperation,
            one.SOPClassUID,
            one.SOPInstanceUID,
            relationship_type=_CONTAINS,
        )
        for one in read
    ]
    sections = [
        _section(_SUMMARY, [_text(codes.DCM.Comment, one) for one in _cautions(draft)]),
        _section(_FINDINGS, [_text(codes.DCM.Finding, draft.report), *images]),
    ]
    if draft.impression:
        sections.append(_section(_IMPRESSIONS, [_text(codes.DCM.Impression, draft.impression)]))
    root: Any = sr.ContainerContentItem(_TITLE, is_content_continuous=False, template_id="2000")
    root.ContentSequence = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept("en", "RFC5646", "English")),
        *sr.ObserverContext(codes.DCM.Device, device),
        *sections,
    ]
    return root


def _cautions(draft: Draft) -> list[str]:
    cautions = [NOTICE, *(f"Warning: {one}" for one in draft.warnings or ())]
    if draft.warnings is None:
        cautions.append("This model cannot check that the image is a frontal chest film.")
    if draft.confidence is not None:
        cautions.append(f"Estimated chance that all findings are right: {draft.confidence:.0%}.")
    if draft.not_assessed is None:
        return [*cautions, "This model does not record which findings it has learned."]
    return cautions + [f"Not assessed: {name}: {why}." for name, why in draft.not_assessed.items()]


def _section(heading: Code, items: Sequence[sr.ContentItem]) -> sr.ContainerContentItem:
    section: Any = sr.ContainerContentItem(
        heading, is_content_continuous=False, relationship_type=_CONTAINS
    )
    section.ContentSequence = items
    return section


def _text(name: Code, text: str) -> sr.TextContentItem:
    return sr.TextContentItem(name, text, relationship_type=_CONTAINS)
