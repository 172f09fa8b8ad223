"""CheXpert (Irvin et al. 2019) and CheXpert Plus (Chambon et al. 2024); research use only.

Written from the publisher's description and tested on invented files, never on the real ones.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.tables import fold, read_table
from radscribe.data.images.acquisition import Acquisition, parse_projection
from radscribe.data.images.attributes import parse_age, parse_sex, parse_view
from radscribe.data.sources.entry import TEST, TRAIN, Entry, Source
from radscribe.data.sources.finder import Finder

_SHARED_NAMES = (
    "No Finding",
    "Enlarged Cardiomediastinum",
    "Cardiomegaly",
    "Lung Lesion",
    "Edema",
    "Consolidation",
    "Pneumonia",
    "Atelectasis",
    "Pneumothorax",
    "Pleural Effusion",
    "Pleural Other",
    "Fracture",
    "Support Devices",
)
LABELS = {fold(name): name for name in _SHARED_NAMES} | {"lung_opacity": "Airspace Opacity"}

_STATUSES = {"1": "positive", "0": "negative", "-1": "uncertain"}
_STUDY = re.compile(r"(patient\d+)[/\\](study\d+)")
_PLUS = ("section_findings", "section_impression", "section_clinical_history", "split")
_COLUMNS = ("path", "path_to_image", "frontal_lateral", "ap_pa", "age", "sex", *_PLUS, *LABELS)


def read(source: Source) -> Iterator[Entry]:
    assert source.index
    finder = Finder(source.images_root)
    yield from _read_table(source.index, finder)
    if source.index.name == "train.csv" and (valid := source.root / "valid.csv").is_file():
        yield from _read_table(valid, finder)


def _read_table(path: Path, finder: Finder) -> Iterator[Entry]:
    table = read_table(path, _COLUMNS)
    image = "path_to_image" if "path_to_image" in table.columns else "path"
    table.require(image)
    for index, row in enumerate(table.rows):
        where = f"{path.name}, line {table.line(index)}"
        ids = _STUDY.search(row[image])
        entry = Entry(
            f"{where}: {row[image]}",
            f"{ids[1]}/{ids[2]}" if ids else row[image],
            patient_id=ids[1] if ids else "",
            view=parse_view(row.get("frontal_lateral", "")),
            age=parse_age(row.get("age", "")),
            sex=parse_sex(row.get("sex", "")),
            acquisition=Acquisition(parse_projection(row.get("ap_pa", ""))),
            findings=row.get("section_findings", ""),
            impression=row.get("section_impression", ""),
            indication=row.get("section_clinical_history", ""),
            labels={
                name: _status(row[column], f"{where}, {name}")
                for column, name in LABELS.items()
                if row.get(column)
            },
        )
        if row.get("split"):  # The test set is private, so papers test on `valid`.
            entry.split = TRAIN if row["split"].lower() == TRAIN else TEST
        yield finder.place(entry, row[image])


def _status(cell: str, where: str) -> str:
    number = re.sub(r"[.,]0+$", "", cell)
    if number not in _STATUSES:
        raise InputError(f"{where} is {cell[:40]!r}; CheXpert's labels are 1, 0, -1 or blank")
    return _STATUSES[number]
