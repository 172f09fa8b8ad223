"""Labelled films without reports, as arrays of labels and places."""

import zlib
from collections.abc import Sequence
from itertools import compress

import numpy as np
import torch
from torch import Tensor

from radscribe.core.schemas import Row
from radscribe.data.sources.entry import VALIDATION
from radscribe.models.encoder.heads import ZONE_EDGES
from radscribe.text.targets.findings import SIDES, UNKNOWN, LabelSet

_HELD_OUT_PATIENTS = 8
"""One patient in this many is held out."""
_MAX_HELD_OUT_CASES = 100
_MIDLINE = ("Cardiomegaly", "Enlarged Cardiomediastinum", "Hernia")


def label_matrix(films: Sequence[Row], labels: LabelSet) -> Tensor:
    """[films, labels]: 1, 0, or UNKNOWN where a film's source lacks the label."""
    known = (dict(film["labels"]) for film in films)
    rows = [[one.get(name, UNKNOWN) for name in labels.names] for one in known]
    return torch.tensor(rows, dtype=torch.float32).view(len(films), len(labels.names))


def box_attributes(films: Sequence[Row], labels: LabelSet) -> Tensor:
    """[films, diseases, 4]: the side and zone of each boxed finding, as a report gives them."""
    attributes = torch.zeros(len(films), len(labels.diseases), 4, dtype=torch.long)
    for of_film, film in zip(attributes, films, strict=True):
        for box in film["boxes"]:
            if box["label"] in labels.diseases and box["label"] not in _MIDLINE:
                row = of_film[labels.diseases.index(box["label"])]
                # The patient's left is on the right of the image.
                side = SIDES.index("left" if box["x"] + box["w"] / 2 > 0.5 else "right")
                is_wide = box["x"] < 0.35 and box["x"] + box["w"] > 0.65
                is_both = is_wide or int(row[1]) not in (0, side)
                row[1] = SIDES.index("bilateral") if is_both else side
                row[2] = 1 + int(np.searchsorted(ZONE_EDGES, box["y"] + box["h"] / 2))
    return attributes


def hold_out(films: Sequence[Row], labels: Tensor) -> tuple[list[int], list[int]]:
    """The rows to train on, and other rows on which to measure a model.

    A source's own validation part is held out. Without one, an eighth of its patients are, or of
    its films if it names no patients. Every site's model reads the second list, so it is only as
    long as each label needs.
    """
    patients = [film["patient_id"] or f"{film['source']}/{film['film_id']}" for film in films]
    marked = [film.get("split") == VALIDATION for film in films]
    validated = set(compress(patients, marked))
    split_sources = {film["source"] for film in compress(films, marked)}
    hashed = [zlib.crc32(patient.encode()) % _HELD_OUT_PATIENTS == 0 for patient in patients]
    is_held_out = np.array(
        [
            patient in validated or (by_hash and film.get("source") not in split_sources)
            for film, patient, by_hash in zip(films, patients, hashed, strict=True)
        ]
    )
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_held_out))
    boxed = np.array([bool(film["boxes"]) for film in films])
    groups = [*(labels == 1).numpy().T, *(labels == 0).numpy().T, boxed]
    chosen = {int(row) for group in groups for row in rows[group[rows]][:_MAX_HELD_OUT_CASES]}
    return np.flatnonzero(~is_held_out).tolist(), sorted(chosen)


def held_out_as(films: Sequence[Row]) -> str:
    """What `hold_out` holds out of these films of one source, in words for a reader."""
    if any(film.get("split") == VALIDATION for film in films):
        return "its own validation part"
    if all(film["patient_id"] for film in films):
        return "an eighth of its patients"
    return "an eighth of its films, which lack patient ids, so one person can be on both sides"


def as_studies(films: Sequence[Row]) -> list[Row]:
    """Each film as a study of one frontal image, in its own row of the store."""
    return [
        {"study_id": f"film {row}", "image_rows": [row], "views": ["frontal"]}
        for row in range(len(films))
    ]
