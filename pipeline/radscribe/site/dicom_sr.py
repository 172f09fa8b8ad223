"""A draft as a DICOM structured report (PS3.16, TID 2000) that belongs to its source study."""

import json
import re
import warnings
from io import BytesIO
from typing import Any

from highdicom import sr
from pydicom import Dataset, config
from pydicom.datadict import dictionary_VR
from pydicom.multival import MultiValue
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid
from pydicom.valuerep import DA, TM, validate_value

from radscribe import __version__
from radscribe.api.draft import Draft, prose
from radscribe.api.images import InputImage
from radscribe.core.errors import InputError
from radscribe.data.images.attributes import parse_sex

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
_IDENTIFIERS = ("PatientID", "AccessionNumber")
# A backslash would split a value in two, and control characters are not allowed in one.
_FORBIDDEN = re.compile(r"[\\\x00-\x1f\x7f-\x9f]")
_MAX_BYTES = {"SH": 16, "LO": 64, "PN": 64}


def encode(draft: Draft) -> bytes:
    """Its evidence is only the images that the draft was made from."""
    if not draft._views[0].study_uid:
        raise InputError(
            f"{draft.image}: a structured report needs a DICOM image with a StudyInstanceUID"
        )
    with warnings.catch_warnings(action="ignore"):  # One about a malformed name would print it.
        read = [_reference(view) for view in draft._views if view.study_uid]
        try:
            _document(draft, read).save_as(file := BytesIO(), enforce_file_format=True)
        except (ValueError, TypeError, KeyError):  # The error's text can quote the header.
            raise InputError(
                f"{draft.image}: no structured report can be made, because the image's patient, "
                "study or SOP class attributes are not valid DICOM"
            ) from None
    return file.getvalue()


def _reference(image: InputImage) -> Dataset:
    """The attributes that identify an image, its study and its patient, as valid Unicode values."""
    source, reference = image.dataset(), Dataset()
    for keyword in (*_UIDS, *_REQUIRED, *(one for one in _OPTIONAL if one in source)):
        given = source.get(keyword) or ""
        value = "\\".join(map(str, given)) if isinstance(given, MultiValue) else str(given)
        if keyword in _UIDS and not _UID.fullmatch(value.strip()):
            raise InputError(f"{image.name}: a structured report needs a valid {keyword}")
        setattr(reference, keyword, _valid(keyword, value.strip()))
    return reference


def _valid(keyword: str, value: str) -> str:
    """The nearest value that the standard allows, which is empty for a date such as `Masked`."""
    vr = dictionary_VR(keyword)
    if keyword == "PatientSex":
        return parse_sex(value) or ("O" if value == "O" else "")
    if vr in ("DA", "TM"):
        # The old standard wrote 2024.01.02 and 10:15:00, and some programs write 2024-01-02.
        value = re.sub(r"[-.]" if vr == "DA" else ":", "", value)
        try:
            validate_value(vr, value, config.RAISE)
            (DA if vr == "DA" else TM)(value)
        except ValueError:
            return ""
        return value
    value = _FORBIDDEN.sub(lambda match: "/" if match[0] == "\\" else " ", value)
    if vr == "PN":  # A name has at most three scripts, each of five parts.
        return "=".join(_cut("^".join(one.split("^")[:5]), vr) for one in value.split("=")[:3])
    if keyword in _IDENTIFIERS:  # A shortened id could be someone else's.
        return value
    return _cut(value, vr) if vr in _MAX_BYTES else value


def _cut(value: str, vr: str) -> str:
    return value.encode()[: _MAX_BYTES[vr]].decode(errors="ignore")


def _document(draft: Draft, read: list[Dataset]) -> Dataset:
    claims = [prose("report_section", draft, section) for section in ("findings", "impression")]
    text = [prose("report_summary", draft), *claims]
    # The same draft of the same images gets the same UIDs, so an archive stores it only once.
    # After a correction of the patient or the accession, it is another document.
    attributes = [[f"{element.keyword}={element.value}" for element in image] for image in read]
    identity = json.dumps([__version__, [*text, draft.model_id], attributes])
    return sr.EnhancedSR(
        evidence=read,
        content=_content(text, draft.model_id, read),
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


def _content(text: list[list[str]], model: str | None, read: list[Dataset]) -> sr.ContentItem:
    """`text` has the paragraphs of the three sections. A section without any is left out."""
    uid = generate_uid(entropy_srcs=["model", str(model)])
    device = sr.DeviceObserverIdentifyingAttributes(uid, name="radscribe", model_name=model)
    source = codes.DCM.SourceImageForImageProcessingOperation
    images = [
        sr.ImageContentItem(
            source, image.SOPClassUID, image.SOPInstanceUID, relationship_type=_CONTAINS
        )
        for image in read
    ]
    summary, findings, impressions = text
    sections = {
        _SUMMARY: _paragraphs(codes.DCM.Comment, [NOTICE, *summary]),
        _FINDINGS: _paragraphs(codes.DCM.Finding, findings),
        _IMPRESSIONS: _paragraphs(codes.DCM.Impression, impressions),
    }
    sections[_FINDINGS if findings else _SUMMARY] += images
    root: Any = sr.ContainerContentItem(_TITLE, is_content_continuous=False, template_id="2000")
    root.ContentSequence = [
        *sr.LanguageOfContentItemAndDescendants(sr.CodedConcept("en", "RFC5646", "English")),
        *sr.ObserverContext(codes.DCM.Device, device),
        *(_section(heading, items) for heading, items in sections.items() if items),
    ]
    return root


def _section(heading: Code, items: list[sr.ContentItem]) -> sr.ContainerContentItem:
    section: Any = sr.ContainerContentItem(
        heading, is_content_continuous=False, relationship_type=_CONTAINS
    )
    section.ContentSequence = items
    return section


def _paragraphs(name: Code, texts: list[str]) -> list[sr.ContentItem]:
    return [sr.TextContentItem(name, text, relationship_type=_CONTAINS) for text in texts if text]
