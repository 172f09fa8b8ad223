"""From ingested studies to training, validation, test and the pool, under the label budget."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.core.progress import say
from radscribe.core.schemas import Row
from radscribe.data.sources.entry import POOL, TEST, TRAIN, VALIDATION
from radscribe.data.splits import duplicates, patients
from radscribe.data.splits.frozen_test import read_study_ids, require_all


@dataclass(frozen=True)
class Partition:
    """The splits before the label budget, so `train` is every study that could be trained on."""

    studies: list[Row]
    reports: dict[str, Row]
    rejects: list[Row]

    def problem(self) -> str:
        """The reason why no model can be trained and tested on this data, or an empty string."""
        if not self.reports:
            return (
                "no study has a report with the section that report_section names. Check that "
                "param and the report column; a data set of images alone belongs in pools"
            )
        counts = Counter(study["split"] for study in self.studies)
        if empty := [split for split in (TRAIN, VALIDATION, TEST) if not counts[split]]:
            return (
                f"no study with a report is in {' or '.join(empty)} (train {counts[TRAIN]}, "
                f"validation {counts[VALIDATION]}, test {counts[TEST]}, pool {counts[POOL]}; "
                f"{self._left_out()}). Bring more patients, or give the table a split column "
                "that puts some in each of train, validation and test"
            )
        return ""

    def _left_out(self) -> str:
        reasons = Counter(reject["reason"].partition(":")[0] for reject in self.rejects)
        return "left out: " + (", ".join(f"{n} {why}" for why, n in reasons.most_common()) or "0")


def partition(workspace: Path = Path(), frozen_test: str | None = None) -> Partition:
    studies = schemas.read(workspace / artifacts.INGESTED_STUDIES)
    reports = {row["study_id"]: row for row in schemas.read(workspace / artifacts.INGESTED_REPORTS)}
    frozen = set() if frozen_test is None else read_study_ids(frozen_test)
    require_all(frozen, studies, reports.keys())
    splits, left_out = patients.assign(studies, reports.keys(), frozen)
    copies = _copies(workspace / artifacts.IMAGES, studies, splits)
    rejects = schemas.read(workspace / artifacts.INGEST_REJECTS)
    kept = []
    for study in studies:
        study_id = study["study_id"]
        item = f"{study_id}: {study['image_path']}"
        if study_id in copies:
            item += f" (the same image as study {copies[study_id]})"
            left_out[study_id] = "duplicate: a copy of a held-out patient's image"
        if study_id in left_out:
            rejects.append({"source": study["source"], "item": item, "reason": left_out[study_id]})
        else:
            kept.append(study | {"split": splits[study_id]})
    return Partition(kept, reports, rejects)


def within_budget(study_ids: Collection[str], fraction: float, seed: int) -> set[str]:
    """Take a prefix of one seeded shuffle, so that a smaller budget is part of a larger one."""
    order = sorted(study_ids, key=lambda study_id: patients.hash_to_unit("budget", seed, study_id))
    return set(order[: max(1, round(fraction * len(order)))])


def split(
    labeled_fraction: float, seed: int, workspace: Path = Path(), *, frozen_test: str | None = None
) -> None:
    """Write the outs of the split stage."""
    found = partition(workspace, frozen_test)
    if problem := found.problem():
        raise InputError(problem)
    trainable = {study["study_id"] for study in found.studies if study["split"] == TRAIN}
    beyond = trainable - within_budget(trainable, labeled_fraction, seed)
    studies = [s | {"split": POOL} if s["study_id"] in beyond else s for s in found.studies]

    def reported(name: str) -> list[Row]:
        chosen = (s for s in studies if s["split"] == name and s["study_id"] in found.reports)
        return [study | found.reports[study["study_id"]] for study in chosen]

    schemas.write(workspace / artifacts.STUDIES, studies, schemas.STUDIES)
    for name, path in {
        TRAIN: artifacts.TRAIN,
        VALIDATION: artifacts.VALIDATION,
        TEST: artifacts.TEST,
    }.items():
        schemas.write(workspace / path, reported(name), schemas.REPORTED_STUDIES)
    schemas.write(workspace / artifacts.HIDDEN, reported(POOL), schemas.REPORTED_STUDIES)
    schemas.write(workspace / artifacts.REJECTS, found.rejects, schemas.REJECTS)
    counts = Counter(study["split"] for study in studies)
    say(
        f"train {counts[TRAIN]} of {len(trainable)}, validation {counts[VALIDATION]}, "
        f"test {counts[TEST]}, pool {counts[POOL]}; "
        f"{len(found.rejects)} rows in {artifacts.REJECTS}"
    )


def _copies(images: Path, studies: list[Row], splits: dict[str, str]) -> dict[str, str]:
    """Map each study that has a copy of a held-out image to the study with the original."""
    owner = {row: study["study_id"] for study in studies for row in study["image_rows"]}

    def rows(*names: str | None) -> list[int]:
        return [row for row, study_id in owner.items() if splits.get(study_id) in names]

    read = RowFile(images).row
    # A study with no split was left out for belonging to a held-out patient.
    found = duplicates.find_copies(read, rows(TRAIN, POOL), rows(VALIDATION, TEST, None))
    found |= duplicates.find_copies(read, rows(VALIDATION), rows(TEST))
    return {owner[copy]: owner[original] for copy, original in found.items()}
