"""A trained model, a stub that needs no training, and images as PNG and DICOM files."""

import shutil
import sys
import warnings
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

from radscribe import Draft, InputError, cli, load_model
from radscribe.api import comparison
from radscribe.api import model as model_module
from radscribe.core import artifacts, manifest
from radscribe.text.wording import DraftSentence


def load_quietly(folder, device=None):
    with warnings.catch_warnings(action="ignore"):
        return load_model(folder, device)


@pytest.fixture(scope="session")
def load():
    return load_quietly


@pytest.fixture(scope="session")
def model_folder(finished):
    return finished / artifacts.BEST


@pytest.fixture(scope="session")
def model(model_folder):
    return load_quietly(model_folder)


@pytest.fixture(scope="session")
def films(finished):
    return sorted((finished / artifacts.PHANTOM / "images").iterdir())


@pytest.fixture
def edited_folder(model_folder, tmp_path):
    """Makes a valid copy of the model folder, with `edit` applied to its description."""

    def make(edit=lambda description: None, without=()):
        folder = tmp_path / "edited"
        shutil.copytree(model_folder, folder, ignore=shutil.ignore_patterns(*without))
        description = manifest.read_description(model_folder / "model.json")
        files = description["sha256"]
        description["sha256"] = {name: files[name] for name in files if (folder / name).exists()}
        edit(description)
        manifest.write_description(folder / "model.json", description)
        return folder

    return make


class StubModel:
    """Its probability of edema is the first image's mean grey, and it refuses a blank image."""

    model_id, synthetic = "0123456789abcdef", True

    def __init__(self):
        self.drafted = []

    def draft(self, images, strict=True, **_):
        image, *others = images
        self.drafted.append(image.name)
        grey = float(image.decode(32)[0].mean()) / 255
        refused = Draft(image.name, warnings=[], model_id=self.model_id)
        refused = replace(refused, synthetic=True, _views=(image,))
        if not grey:
            return replace(refused, reason="The image is blank.")
        return replace(
            refused,
            report="Mild edema. No cardiomegaly. [No pneumothorax.]" if strict else "Mild edema.",
            impression="Edema.",
            sentences=[
                DraftSentence("Mild edema.", "findings", "found"),
                DraftSentence("No cardiomegaly.", "findings", "ruled_out"),
                DraftSentence("No pneumothorax.", "findings", "template"),
                DraftSentence("Edema.", "impression", "found"),
            ],
            check={"Atelectasis": 0.3},
            priority=0.7,
            read={"frontal": True} | ({"lateral": False} if others else {}),
            findings={"Edema": grey},
            probabilities={"Edema": grey, "Cardiomegaly": 0.01, "Pneumothorax": 0.2},
            ruled_out=["Cardiomegaly"],
            not_ruled_out=["Pneumothorax"],
            not_assessed={"Pneumothorax": "too few training cases (0)"},
            warnings=["The film is unusual."],
            medclip_score=0.8,
            confidence=0.5,
        )

    def draft_batch(self, studies, strict=True, on_error=None, **_):
        drafts = []
        for study in studies:
            try:
                drafts.append(self.draft(study, strict))
            except InputError as error:
                if not on_error:
                    raise
                on_error(error)
        return drafts


@pytest.fixture
def stub(monkeypatch):
    """Commands get it in place of any model folder."""
    stub = StubModel()
    monkeypatch.setattr(model_module, "load_model", lambda *_: stub)
    return stub


@pytest.fixture
def command(monkeypatch, capsys, request):
    """Runs `radscribe`, which is handed the loaded model when it asks for `model_folder`."""

    def load_once(folder, device=None):
        is_loaded = folder == request.getfixturevalue("model_folder")
        return request.getfixturevalue("model") if is_loaded else load_quietly(folder, device)

    if "stub" not in request.fixturenames:
        for module in (model_module, comparison):
            monkeypatch.setattr(module, "load_model", load_once)

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["radscribe", *map(str, arguments)])
        with warnings.catch_warnings(action="default"), pytest.raises(SystemExit) as stopped:
            cli.main()
        return (stopped.value.code, *capsys.readouterr())

    return invoke


@pytest.fixture
def dicom(request, tmp_path):
    """Writes an array, or film number `film`, as an image of study number `study`.

    The films are the trained model's phantoms, or noise for the stub.
    """

    def pixels(film):
        if isinstance(film, np.ndarray):
            return film
        if "stub" in request.fixturenames:
            return np.random.default_rng(film).integers(0, 255, (64, 64), np.uint8)
        return np.asarray(Image.open(request.getfixturevalue("films")[film]))

    def write(name, film, study, view="PA", **tags):
        dataset = pydicom.Dataset()
        dataset.set_pixel_data(pixels(film), "MONOCHROME2", 8)
        dataset.update(
            {
                "SpecificCharacterSet": "ISO_IR 100",
                "SOPClassUID": DigitalXRayImageStorageForPresentation,
                "Modality": "DX",
                "StudyInstanceUID": f"1.2.826.0.1.3680043.8.498.{study}",
                "SeriesInstanceUID": generate_uid(),
                "AccessionNumber": f"ACC{study}",
                "PatientName": "Quaßnitz^Ödön",
                "PatientID": f"MRN7741{study}",
                "StudyDate": "20240102",
                "ViewPosition": view,
            }
            | tags
        )
        path = tmp_path / "incoming" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset.save_as(path, enforce_file_format=True)
        return path

    return write
