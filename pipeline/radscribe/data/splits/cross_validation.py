"""Cross-validation, in which every report outside the test split both trains and validates."""

from collections.abc import Sequence
from typing import Literal

from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.data.splits.patients import hash_to_unit

FOLDS, MAX_REPORTS = 5, 2000
MIN_VALIDATION = 40


def is_used(asked: Literal["auto"] | bool, train: int, validation: int) -> bool:
    """Whether a run with this many training and validation reports is cross-validated."""
    fits = train + validation <= MAX_REPORTS
    if asked == "auto":
        return fits and validation < MIN_VALIDATION
    if asked and not fits:
        raise InputError(
            f"use.cross_validation takes at most {MAX_REPORTS:,} reports, and this run has "
            f"{train + validation:,}, which is enough for a validation split"
        )
    return asked


def folds(studies: Sequence[Row]) -> list[set[str]]:
    """The patients that each fold holds out."""
    unique = {study["patient_id"] for study in studies}
    patients = sorted(unique, key=lambda patient: hash_to_unit("fold", patient))
    return [set(patients[fold::FOLDS]) for fold in range(min(FOLDS, len(patients)))]
