"""Whether `validate --ledger` flags a month of another hospital's films, and no month of our own.

Films are wrapped as DICOM studies of two months, sent to a local Orthanc by C-STORE, and drafted by
`watch --once`. The headers name no scanner and no age, so only the pixels can show the drift.
"""

import argparse
import csv
import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pydicom import Dataset
from pydicom.uid import DigitalXRayImageStorageForPresentation, generate_uid

from benchmarks.local_orthanc import LocalOrthanc
from radscribe.data.images.files import find_images, stem


def _openi_test_frontals(root: Path) -> list[Path]:
    """One for each study of R2Gen's test split."""
    split = json.loads((root / "annotation.json").read_bytes())["test"]
    test = {one["id"].removeprefix("CXR").split("_")[0] for one in split}
    files = {stem(path.name).removeprefix("CXR"): path for path in find_images(root)}
    with (root / "indiana_projections.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["projection"] == "Frontal"]
    frontals = {row["uid"]: files.get(stem(row["filename"])) for row in rows if row["uid"] in test}
    return [path for path in frontals.values() if path]


def _nih_films(root: Path) -> list[Path]:
    """One for each patient, whose number starts a file's name."""
    return list({path.name.split("_")[0]: path for path in find_images(root)}.values())


def _as_study(film: Path, month: int, path: Path) -> Path:
    dataset = Dataset()
    dataset.set_pixel_data(np.asarray(Image.open(film).convert("L")), "MONOCHROME2", 8)
    dataset.SOPClassUID, dataset.Modality = DigitalXRayImageStorageForPresentation, "DX"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID = generate_uid(), generate_uid()
    dataset.PatientID = dataset.AccessionNumber = path.stem
    dataset.StudyDate = f"2024{month:02}15"
    dataset.save_as(path, enforce_file_format=True)
    return path


def _radscribe(*arguments: object) -> bytes:
    return subprocess.check_output([sys.executable, "-m", "radscribe", *map(str, arguments)])


def replay(model: Path, months: list[list[Path]]) -> dict[str, Any]:
    """The last month's row of the drift table."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        orthanc, ledger = LocalOrthanc(folder).start(), folder / "ledger"
        try:
            orthanc.send(
                _as_study(film, month, folder / f"M{month}S{number}.dcm")
                for month, films in enumerate(months, 1)
                for number, film in enumerate(films)
            )
            orthanc.wait_until_stable()
            _radscribe(
                "watch", "--orthanc", orthanc.url, "--model", model, "--ledger", ledger, "--once"
            )
        finally:
            orthanc.kill()
        result = json.loads(_radscribe("validate", "--ledger", ledger, "--json"))
    return {"sent": sum(map(len, months)), "in_ledger": result["studies"], **result["drift"][-1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "openi", "nih"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--studies", type=int, default=150, help="in each month")
    given = parser.parse_args()
    sample, count = random.Random(0).sample, given.studies
    openi = sample(_openi_test_frontals(given.openi), 2 * count)
    second_months = {"nih": sample(_nih_films(given.nih), count), "openi": openi[count:]}
    results = {
        f"openi_then_{name}": replay(given.model, [openi[:count], films])
        for name, films in second_months.items()
    }
    print(json.dumps(results, indent=2))


if __name__ == "__main__":
    main()
