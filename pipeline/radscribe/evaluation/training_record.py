"""Which studies a model has learned from and was tested on, recorded without an identifier.

A hash of pixels can be matched only by someone who already holds the image. A plain hash of a
record number could be reversed by trying every number, so patients are hashed with a secret key
that stays with the user who trained the model.
"""

import hashlib
import hmac
import json
import os
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile, batches
from radscribe.core.progress import warn
from radscribe.core.schemas import Row
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.pixels import Pixels
from radscribe.data.sources.entry import TEST
from radscribe.data.splits.duplicates import Vectors, fine_descriptors
from radscribe.evaluation.studies import ScoredStudy
from radscribe.text.targets.sentences import whole_report

FILE, PATIENTS_FILE, TEST_FILE = "training_images.npy", "training_patients.npy", "test_studies.npy"
CALIBRATION_FILE, PRETRAINING_FILE = "calibration_studies.npy", "pretraining_films.npy"
_KEY_CHECK = "the record was made with this key"

_SIDE, _BITS = 64, 512
# On NIH's films, a resized and recompressed copy differed in at most 75 bits, and another film in
# at least 145.
_MAX_DIFFERENT_BITS = 90


@dataclass(frozen=True)
class Record:
    """A field is None where the folder does not hold it."""

    images: set[int] | None
    patients: set[int] | None
    """Also None where the folder was made with another key than this user's."""
    test: set[int] | None
    """The digests of each test image, alone and together with its reference."""
    calibration: set[int]
    """The images and the patients that `calibrate` was given."""
    pretraining: NDArray[np.uint64] | None
    key: bytes
    provenance: Row

    def has_patient(self, patient_id: str) -> bool:
        """Takes a record number, its pseudonym, or its keyed pseudonym."""
        number = _patient_number(self.key, patient_id)
        return number in (self.patients or ()) or number in self.calibration

    def has_image(self, pixels: Pixels) -> bool:
        """Pretraining films come in many public copies, so they are matched by their likeness."""
        if (number := digest(pixels)) in (self.images or ()) or number in self.calibration:
            return True
        if self.pretraining is None:
            return False
        different_bits = np.bitwise_count(self.pretraining ^ _fingerprints([pixels])).sum(axis=1)
        return bool(different_bits.min() <= _MAX_DIFFERENT_BITS)


def digest(pixels: Pixels, text: str = "") -> int:
    return int.from_bytes(hashlib.sha256(pixels.tobytes() + text.encode()).digest()[:8])


def write(
    folder: Path, studies: Iterable[Row], store: RowFile, pretrained: Path | None = None
) -> None:
    """Record each study's first image, with its patient or, for a test study, its reference.

    The films of a `pretrained` folder are recorded too.
    """
    images, patients, test = set(), set(), set()
    for study in studies:
        pixels = store.row(study["image_rows"][0])
        if study["split"] == TEST:
            test.add((digest(pixels), digest(pixels, whole_report(study))))
            continue
        images.add(digest(pixels))
        if study["patient_id"] != study["study_id"]:  # That stands in for an unknown patient.
            patients.add(study["patient_id"])
    _save(folder / FILE, images)
    _save(folder / TEST_FILE, test)
    if keyed := _keyed_patients(patients):
        _save(folder / PATIENTS_FILE, keyed)
    if pretrained and (pretrained / artifacts.THUMBNAILS).is_file():
        films = RowFile(pretrained / artifacts.THUMBNAILS)
        parts = (_fingerprints([*films.take(rows)]) for rows in batches(range(len(films)), 256))
        _save(folder / PRETRAINING_FILE, {tuple(row) for part in parts for row in part.tolist()})


def add_calibration(folder: Path, studies: Sequence[ScoredStudy]) -> None:
    """Add the studies that a copy of a model folder is being calibrated on."""
    images = {number for study in studies for number in study.image_digests}
    patients = _keyed_patients(known for study in studies for known in study.known_ids)
    _save(folder / CALIBRATION_FILE, read(folder).calibration | images | patients)


def read(folder: Path) -> Record:
    images, patients, pairs, calibration, films = (
        np.load(folder / name).tolist() if (folder / name).is_file() else None
        for name in (FILE, PATIENTS_FILE, TEST_FILE, CALIBRATION_FILE, PRETRAINING_FILE)
    )
    key = key_path().read_bytes() if key_path().is_file() else b""
    described = json.loads(path.read_bytes()) if (path := folder / "model.json").is_file() else {}
    return Record(
        images=None if images is None else set(images),
        patients=set(patients) if patients and _keyed(key, _KEY_CHECK) in patients else None,
        test={number for pair in pairs for number in pair} if pairs else None,
        calibration=set(calibration or ()),
        pretraining=np.array(films, "<u8") if films else None,
        key=key,
        provenance=described.get("provenance", {}),
    )


def key_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "radscribe/site.key")


def site_key() -> bytes:
    """This account's secret key, which is made at its first use."""
    path = key_path()
    if not (path.exists() and path.stat().st_size):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex())
    return path.read_bytes()


def keyed_pseudonym(key: bytes, identifier: str) -> str:
    """What a file may hold in place of an id. A keyed pseudonym is returned as it is."""
    if re.fullmatch(r"key-[0-9a-f]{16}", identifier):
        return identifier
    return f"key-{_keyed(key, pseudonym(identifier)):016x}"


def _keyed_patients(patient_ids: Iterable[str]) -> set[int]:
    try:
        key = site_key()
    except OSError as error:
        warn(f"the model will know the images that it has met, but not their patients: {error}")
        return set()
    return {_keyed(key, _KEY_CHECK), *(_patient_number(key, known) for known in patient_ids)}


def _patient_number(key: bytes, patient_id: str) -> int:
    return int(keyed_pseudonym(key, patient_id).removeprefix("key-"), 16)


def _keyed(key: bytes, text: str) -> int:
    return int.from_bytes(hmac.digest(key, text.encode(), "sha256")[:8])


def _save(path: Path, hashes: Iterable[int] | Iterable[tuple[int, ...]]) -> None:
    """They are sorted, so that they do not tell a study's place in the data set."""
    np.save(path, np.array(sorted(hashes), "<u8"))


def _fingerprints(images: Sequence[Pixels]) -> NDArray[np.uint64]:
    """SimHash (Charikar, 2002) of each film's fine detail: 64 bytes, which show no picture."""
    return np.packbits(fine_descriptors(images, _SIDE) @ _directions() > 0, axis=1).view("<u8")


@cache
def _directions() -> Vectors:
    """Random signs from a hash, since NumPy's generators may change between its versions."""
    stream = hashlib.shake_128(b"radscribe").digest(_SIDE**2 * _BITS // 8)
    return np.unpackbits(np.frombuffer(stream, np.uint8)).reshape(-1, _BITS) * np.float32(2) - 1
