"""Fits the input check on the reported images, and screens the pool with it."""

from collections.abc import Iterator

import numpy as np

from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.models.input_check import MIN_FRONTALS, InputCheck, fit_input_check

_MAX_FITTED, _BATCH = 3000, 256


def _has_frontal_first(study: Row) -> bool:
    """Of two images of unknown view, either may be a lateral one."""
    return bool(study["views"][0] == "frontal" or len(study["views"]) == 1)


def fit_on_reported(studies: list[Row], store: RowFile, seed: int) -> InputCheck | None:
    """None if too few reported images are known to be frontal."""
    usable = [s for s in studies if s["split"] in ("train", "validation") and _has_frontal_first(s)]
    if len(usable) < MIN_FRONTALS:
        return None
    chosen = np.sort(np.random.default_rng(seed).permutation(len(usable))[:_MAX_FITTED])
    rows = [usable[index]["image_rows"] for index in chosen]
    laterals = (study[1] for study in rows if len(study) > 1)
    return fit_input_check(store.take(study[0] for study in rows), store.take(laterals), seed)


def screen_pool(check: InputCheck, studies: list[Row], store: RowFile) -> Iterator[Row]:
    """Rows of `schemas.SCREENED_OUT`."""
    pool = [study for study in studies if study["split"] == "pool" and _has_frontal_first(study)]
    for start in range(0, len(pool), _BATCH):
        batch = pool[start : start + _BATCH]
        found = check.warnings(store.take(study["image_rows"][0] for study in batch))
        for study, warnings in zip(batch, found, strict=True):
            if warnings:
                yield study | {"warnings": warnings}
