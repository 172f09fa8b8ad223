"""Cross-validation, in which every report outside the test split both trains and validates."""

from collections.abc import Sequence
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.data.sources.entry import TRAIN, VALIDATION
from radscribe.data.splits.patients import hash_to_unit

FOLDS, MAX_REPORTS = 5, 2000


def merge_validation_into_train(workspace: Path = Path()) -> None:
    """Rewrite the split, so that the training and the validation file hold the same studies."""

    def merged(*paths: Path) -> list[Row]:
        studies = (study for path in paths for study in schemas.read(workspace / path))
        return [s | {"split": TRAIN} if s["split"] == VALIDATION else s for s in studies]

    reported = merged(artifacts.TRAIN, artifacts.VALIDATION)
    if len(reported) > MAX_REPORTS:
        raise InputError(
            f"use.cross_validation takes at most {MAX_REPORTS:,} reports, and this run has "
            f"{len(reported):,}, which is enough for a validation split"
        )
    schemas.write(workspace / artifacts.STUDIES, merged(artifacts.STUDIES), schemas.STUDIES)
    for path in (artifacts.TRAIN, artifacts.VALIDATION):
        schemas.write(workspace / path, reported, schemas.REPORTED_STUDIES)


def folds(studies: Sequence[Row]) -> list[set[str]]:
    """The patients that each fold holds out."""
    unique = {study["patient_id"] for study in studies}
    patients = sorted(unique, key=lambda patient: hash_to_unit("fold", patient))
    return [set(patients[fold::FOLDS]) for fold in range(min(FOLDS, len(patients)))]
