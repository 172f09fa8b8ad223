"""Invented chests, DICOM files and tables."""

import csv
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom.dataset import FileMetaDataset
from pydicom.uid import DigitalXRayImageStorageForPresentation, ExplicitVRLittleEndian

from radscribe.core import artifacts, schemas
from radscribe.core.params.data import DataParams, ImageParams
from radscribe.data.sources.ingest import ingest


class Make:
    @staticmethod
    def pixels(number, side=64):
        """A smooth texture that no other number gives."""
        coarse = np.random.default_rng(number).integers(20, 230, (12, 12), np.uint8)
        return np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))

    def image(self, path, number):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(self.pixels(number)).save(path)
        return path

    def dicom(self, path, pixels, bits=8, photometric="MONOCHROME2", syntax=None, **tags):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset = pydicom.Dataset()
        dataset.file_meta = FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
        dataset.SOPClassUID = DigitalXRayImageStorageForPresentation
        values = self.pixels(pixels) if isinstance(pixels, int) else pixels
        dataset.set_pixel_data(values, photometric, bits)
        dataset.update({"Modality": "DX"} | tags)
        if syntax:
            dataset.compress(syntax)
        dataset.save_as(path, enforce_file_format=True)
        return path

    @staticmethod
    def table(path, rows):
        path = Path(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            out = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
            out.writeheader()
            out.writerows(rows)
        return path

    def rows(self, count, folder="set", first=0):
        """Rows of a user's table, with their images on disk."""
        rows = []
        for n in range(first, first + count):
            self.image(f"{folder}/images/{n}.png", n)
            report = f"FINDINGS: Nodule of {n} mm. IMPRESSION: Nodule."
            ids = {"study_id": f"s{n}", "patient_id": f"p{n}"}
            rows.append({"image": f"images/{n}.png", **ids, "report": report})
        return rows


@pytest.fixture
def make(tmp_path, monkeypatch):
    """Also moves into an empty workspace."""
    monkeypatch.chdir(tmp_path)
    return Make()


@pytest.fixture
def data_params():
    def build(root, dataset="auto", pools=(), section="findings", **source):
        return DataParams(
            dataset=dataset,
            data_root=root and str(root),
            pools=list(map(str, pools)),
            report_section=section,
            source=source,
        )

    return build


@pytest.fixture
def read(make, data_params):
    """Ingest, check that every row is accounted for, and return the outs."""

    def run(root, *, lateral=False, size=32, **params):
        tallies = ingest(data_params(root, **params), ImageParams(size=size, lateral=lateral))
        rejects, images = schemas.read(artifacts.INGEST_REJECTS), np.load(artifacts.IMAGES)
        assert sum(tally.rows for tally in tallies) == len(images) + len(rejects)
        return SimpleNamespace(
            tallies=tallies,
            layouts=[tally.source.layout for tally in tallies],
            images=images,
            studies={row["study_id"]: row for row in schemas.read(artifacts.INGESTED_STUDIES)},
            reports={row["study_id"]: row for row in schemas.read(artifacts.INGESTED_REPORTS)},
            rejects=rejects,
            reasons=sorted(row["reason"].partition(":")[0] for row in rejects),
        )

    return run


@pytest.fixture
def real_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder
