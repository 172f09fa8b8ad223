"""Puts each patient in one split. No seed is read here, so none can move the test set."""

import hashlib
from collections.abc import Collection

from radscribe.core.progress import warn
from radscribe.core.schemas import Row
from radscribe.data.images.attributes import pseudonym
from radscribe.data.sources.entry import POOL, TEST, TRAIN, VALIDATION

HELD_OUT = (VALIDATION, TEST)
TRAIN_SHARE, VALIDATION_SHARE = 0.7, 0.1

_PRECEDENCE = (POOL, TRAIN, VALIDATION, TEST)


def position(*keys: object) -> float:
    """A place in [0, 1) that depends on `keys` alone, so that new data moves nobody."""
    digest = hashlib.sha256("\0".join(map(str, keys)).encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def assign(
    studies: list[Row], reported: Collection[str], frozen: Collection[str] = ()
) -> tuple[dict[str, str], dict[str, str]]:
    """The split of each study that is kept, and the reason for each that is not.

    If `frozen` lists studies, they are the whole test set, and the other patients whom the hash
    would send to test are trained on.
    """
    patients = {study["study_id"]: pseudonym(study["patient_id"]) for study in studies}

    def first_choice(study_id: str) -> str:
        if study_id in frozen:
            return TEST
        split = _by_hash(patients[study_id]) if study_id in reported else POOL
        return TRAIN if frozen and split == TEST else split

    wanted = {s["study_id"]: s["publisher_split"] or first_choice(s["study_id"]) for s in studies}
    homes: dict[str, str] = {}
    for study_id, split in wanted.items():
        patient = patients[study_id]
        homes[patient] = max(homes.get(patient, POOL), split, key=_PRECEDENCE.index)

    published = any(study["publisher_split"] in (TRAIN, *HELD_OUT) for study in studies)
    if published and VALIDATION not in wanted.values():
        trained = {patients[i] for i in reported if homes[patients[i]] == wanted[i] == TRAIN}
        carved = _carve_validation(trained)
        homes |= dict.fromkeys(carved, VALIDATION)
        wanted |= {i: VALIDATION for i in wanted if wanted[i] == TRAIN and patients[i] in carved}

    splits, left_out = {}, {}
    for study_id, split in wanted.items():
        home = homes[patients[study_id]]
        if study_id not in reported:
            split = POOL
        if frozen and home == TEST and study_id not in frozen:
            left_out[study_id] = "held-out patient: the study is not in source.frozen_test"
        elif home not in HELD_OUT or split == home:
            splits[study_id] = split
        elif split == POOL:
            left_out[study_id] = f"held-out patient: a pool study of a patient in {home}"
        else:
            left_out[study_id] = f"held-out patient: marked {split}, but the patient is in {home}"
    if crossing := sum(": marked " in reason for reason in left_out.values()):
        warn(f"the given split puts patients on two sides, so {crossing} studies are left out")
    return splits, left_out


def _by_hash(patient: str) -> str:
    place = position("split", patient)
    if place < TRAIN_SHARE:
        return TRAIN
    return VALIDATION if place < TRAIN_SHARE + VALIDATION_SHARE else TEST


def _carve_validation(patients: set[str]) -> set[str]:
    """The share of training patients that 7:1:2 would have given to validation; at least one."""
    if len(patients) < 2:
        return set()
    warn("the given split has no validation part, so an eighth of its training patients make one")
    places = {patient: position("validation", patient) for patient in patients}
    share = VALIDATION_SHARE / (TRAIN_SHARE + VALIDATION_SHARE)
    lowest = min(places.values())
    return {patient for patient, place in places.items() if place < share or place == lowest}
