"""Saves phantoms as a user would keep real studies: a table beside a folder of images."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import astuple, dataclass, fields
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from radscribe.core.files import writing
from radscribe.core.progress import track
from radscribe.core.tables import write_csv
from radscribe.data.phantom.cases import Finding, draw_findings
from radscribe.data.phantom.drawing import draw
from radscribe.data.phantom.reports import write_report

_COLUMNS = ("image", "study_id", "patient_id", "view", "report", "age", "sex")


@dataclass(frozen=True)
class Phantom:
    findings: list[Finding]
    pixels: NDArray[np.uint8]
    report: str


def make(number: int) -> Phantom:
    """Phantom `number`, which is the same in a data set of any size and under any seed."""
    rng = np.random.default_rng([number, 0])
    findings = draw_findings(rng)
    return Phantom(findings, draw(findings, rng), write_report(findings, rng))


def write_dataset(folder: Path, studies: int) -> None:
    """Write `images/`, `studies.csv`, and `truth.csv` with what was drawn."""
    with writing(folder), ProcessPoolExecutor() as workers:
        (folder / "images").mkdir(parents=True, exist_ok=True)
        saving = workers.map(partial(_save, folder), range(studies), chunksize=64)
        drawn = list(track(saving, "Drawing phantoms", studies))
    truth = ([row[1], *astuple(finding)] for row, findings in drawn for finding in findings)
    write_csv(folder / "truth.csv", ["study_id", *(field.name for field in fields(Finding))], truth)
    write_csv(folder / "studies.csv", _COLUMNS, (row for row, _ in drawn))


def _save(folder: Path, number: int) -> tuple[list[str], list[Finding]]:
    phantom, study = make(number), f"s{number:05d}"
    image = f"images/{study}.png"
    Image.fromarray(phantom.pixels).save(folder / image, compress_level=1)
    # Every tenth study is a second visit, so that a split by study would leak patients.
    patient = number - (number % 10 == 9)
    rng = np.random.default_rng([patient, 1])
    age, sex = str(rng.integers(18, 91)), "FM"[rng.integers(2)]
    return [image, study, f"p{patient:05d}", "PA", phantom.report, age, sex], phantom.findings
