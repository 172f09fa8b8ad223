"""One loaded model, and phantom images as PNG and DICOM files."""

import shutil
import sys
import warnings

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

from radscribe import cli, load_model
from radscribe.api import comparison
from radscribe.api import model as model_module
from radscribe.core import artifacts, manifest


def load_quietly(folder):
    with warnings.catch_warnings(action="ignore"):
        return load_model(folder)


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


@pytest.fixture
def command(monkeypatch, capsys, model, model_folder):
    """Runs `radscribe`, which is handed the loaded model when it asks for that folder."""

    def load_once(folder):
        return model if folder == model_folder else load_quietly(folder)

    for module in (model_module, comparison):
        monkeypatch.setattr(module, "load_model", load_once)

    def invoke(*arguments):
        monkeypatch.setattr(sys, "argv", ["radscribe", *map(str, arguments)])
        with warnings.catch_warnings(action="default"), pytest.raises(SystemExit) as stopped:
            cli.main()
        return (stopped.value.code, *capsys.readouterr())

    return invoke


@pytest.fixture
def dicom(films, tmp_path):
    """Writes phantom number `film`, or an array, as an image of study number `study`."""

    def write(name, film, study, view="PA", **tags):
        is_array = isinstance(film, np.ndarray)
        dataset = pydicom.Dataset()
        dataset.set_pixel_data(
            film if is_array else np.asarray(Image.open(films[film])), "MONOCHROME2", 8
        )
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
