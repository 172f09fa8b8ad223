"""DICOM headers and pixels."""

import copy
import re
from dataclasses import dataclass
from datetime import date
from io import BytesIO
from pathlib import Path

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom.pixels import get_decoder
from pydicom.uid import (
    DigitalXRayImageStorageForProcessing,
    ExplicitVRLittleEndian,
    ImplicitVRLittleEndian,
    JPEGExtended12Bit,
)

from radscribe.data.images import attributes, greyscale
from radscribe.data.images.acquisition import Acquisition, parse_projection, parse_year
from radscribe.data.images.limits import UnusableImage, check_size

# Scanners fill in the body part loosely, so only a part that is clearly another one is refused.
_OTHER_PARTS = re.compile(
    "SKULL|HEAD|CSPINE|LSPINE|PELVIS|HIP|FEMUR|KNEE|LEG|ANKLE|FOOT|ELBOW|WRIST|HAND|EXTREMITY"
)
_NAME_TAGS = (
    "PatientName",
    "ReferringPhysicianName",
    "PerformingPhysicianName",
    "NameOfPhysiciansReadingStudy",
)
# pydicom would try GDCM first. Only lossless JPEG needs it.
_DECODERS = ("pyjpegls", "pylibjpeg", "pillow", "pydicom", "gdcm")

Content = bytes | pydicom.Dataset | None
"""A file that is already in memory. Its path is then only the name for error messages."""


@dataclass(frozen=True, slots=True)
class Header:
    """`study_uid` joins files to reports, and `names` are removed from them. Neither is stored."""

    accession: str
    study_uid: str
    patient: str
    """A pseudonym, or blank."""
    names: str
    view: str
    age: float | None
    sex: str | None
    acquisition: Acquisition
    for_processing: bool
    """The detector's raw output, which is not meant to be read."""
    not_a_chest_film: str
    """The reason why the file is not a chest radiograph, or blank."""


def read_header(path: Path, content: Content = None) -> Header:
    try:
        return _header(open_dataset(path, content))
    except Exception:  # pydicom raises many kinds of error, and their text can quote the header.
        raise UnusableImage(path, "corrupt: the DICOM header cannot be read") from None


def read(path: Path, content: Content = None) -> tuple[NDArray[np.generic], Header]:
    """Grey values after the modality and VOI transforms, with bone bright."""
    try:
        dataset = open_dataset(path, content)
        header = _header(dataset)
        if header.not_a_chest_film:
            raise UnusableImage(path, header.not_a_chest_film)
        check_size(path, dataset.Columns, dataset.Rows)
        greyscale.drop_empty_attributes(dataset)
        return greyscale.displayed_values(dataset, _stored_values(path, dataset)), header
    except UnusableImage:
        raise
    except Exception:
        raise UnusableImage(path, "corrupt: the DICOM file cannot be decoded") from None


def open_dataset(path: Path, content: Content = None) -> pydicom.Dataset:
    # pydicom's warnings about malformed values would print identifiers.
    pydicom.config.settings.reading_validation_mode = pydicom.config.IGNORE
    if isinstance(content, pydicom.Dataset):
        dataset = copy.deepcopy(content)  # Decoding changes the data set, which is the caller's.
        dataset.ensure_file_meta()
        return dataset
    if content is not None:
        return pydicom.dcmread(BytesIO(content), force=True)
    return pydicom.dcmread(path, force=True, defer_size=4096)


def _header(dataset: pydicom.Dataset) -> Header:
    def text(keyword: str) -> str:
        return str(dataset.get(keyword) or "").strip()

    coded = [str(code.get("CodeMeaning", "")) for code in dataset.get("ViewCodeSequence") or []]
    view_names = [text("ViewPosition"), *coded, text("SeriesDescription")]
    views = map(attributes.parse_view, view_names)
    age = attributes.parse_age(text("PatientAge"))
    problem = ""
    if not attributes.is_radiography(text("Modality")):
        problem = f"not a radiograph: modality {text('Modality')[:16]}"
    elif int(text("NumberOfFrames") or 1) > 1:
        problem = "not a radiograph: several frames"
    elif _OTHER_PARTS.fullmatch(text("BodyPartExamined").upper()):
        problem = f"not a chest: body part {text('BodyPartExamined').upper()}"
    return Header(
        accession=text("AccessionNumber"),
        study_uid=text("StudyInstanceUID"),
        patient=text("PatientID") and attributes.pseudonym(text("PatientID")),
        names=" ".join(map(text, _NAME_TAGS)),
        view=next((view for view in views if view != attributes.UNKNOWN), attributes.UNKNOWN),
        age=_years(text("PatientBirthDate"), text("StudyDate")) if age is None else age,
        sex=attributes.parse_sex(text("PatientSex")),
        acquisition=Acquisition(
            projection=parse_projection(*view_names),
            scanner=f"{text('Manufacturer')} {text('ManufacturerModelName')}".strip() or None,
            site=text("InstitutionName") or None,
            accession=text("AccessionNumber") or None,
            year=parse_year(text("StudyDate") or text("AcquisitionDate") or text("ContentDate")),
        ),
        for_processing=text("PresentationIntentType").upper() == "FOR PROCESSING"
        or text("SOPClassUID") == DigitalXRayImageStorageForProcessing,
        not_a_chest_film=problem,
    )


def _years(born: str, seen: str) -> float | None:
    try:
        days = (date.fromisoformat(seen) - date.fromisoformat(born)).days
    except ValueError:
        return None
    return attributes.parse_age(str(int(days // 365.25)))


def _stored_values(path: Path, dataset: pydicom.Dataset) -> NDArray[np.generic]:
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit = dataset.original_encoding[0]
        dataset.file_meta.TransferSyntaxUID = (
            ImplicitVRLittleEndian if implicit else ExplicitVRLittleEndian
        )
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_compressed:
        installed = get_decoder(syntax).available_plugins
        deep_jpeg = syntax == JPEGExtended12Bit and dataset.BitsStored > 8
        usable = [
            name for name in (("pylibjpeg",) if deep_jpeg else _DECODERS) if name in installed
        ]
        if not usable:
            raise UnusableImage(
                path, f"no decoder for {syntax.name}: pip install pylibjpeg-libjpeg (GPL)"
            )
        dataset.pixel_array_options(decoding_plugin=usable[0])
    return dataset.pixel_array
