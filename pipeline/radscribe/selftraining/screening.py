"""Fits the input check on the reported and the pretraining films, and screens the pool with it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from radscribe.core.arrays import RowFile, batches
from radscribe.core.schemas import Row
from radscribe.models.input_check import MIN_FRONTALS, InputCheck, fit_input_check

_MAX_FITTED, _BATCH = 3600, 256


def _has_frontal_first(study: Row) -> bool:
    """Of two images of unknown view, either may be a lateral one."""
    return bool(study["views"][0] == "frontal" or len(study["views"]) == 1)


def fit_on_films(
    studies: list[Row], store: RowFile, public: RowFile | None, seed: int
) -> InputCheck | None:
    """`public` holds the pretraining films. None if too few images are known to be frontal."""
    usable = [s for s in studies if s["split"] in ("train", "validation") and _has_frontal_first(s)]
    public_count = 0 if public is None else len(public)
    if max(len(usable), public_count) < MIN_FRONTALS:
        return None
    rng = np.random.default_rng(seed)

    def sample(count: int) -> NDArray[np.int64]:
        return np.sort(rng.permutation(count)[:_MAX_FITTED])

    rows = [usable[index]["image_rows"] for index in sample(len(usable))]
    frontals = store.take(study[0] for study in rows)
    laterals = store.take(study[1] for study in rows if len(study) > 1)
    others = None if public is None else public.take(sample(public_count))
    return fit_input_check(frontals, laterals, seed, others)


def screen_pool(check: InputCheck, studies: list[Row], store: RowFile) -> Iterator[Row]:
    """Rows of `schemas.SCREENED_OUT`. A film that is only unusual stays in the pool."""
    pool = [study for study in studies if study["split"] == "pool" and _has_frontal_first(study)]
    for batch in batches(pool, _BATCH):
        verdicts = check.judge(store.take(study["image_rows"][0] for study in batch))
        for study, verdict in zip(batch, verdicts, strict=True):
            if verdict.refusal:
                yield study | {"warnings": [verdict.refusal]}
