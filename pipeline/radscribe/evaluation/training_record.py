"""Which studies a model has learned from and was tested on, recorded without an identifier.

A hash of pixels can be matched only by someone who already holds the image. A plain hash of a
record number could be reversed by trying every number, so patients are hashed with a secret key
that stays with the user who trained the model.
"""

import hashlib
import hmac
import os
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from radscribe.core.arrays import RowFile
from radscribe.core.progress import warn
from radscribe.core.schemas import Row
from radscribe.data.images.attributes import pseudonym
from radscribe.data.images.pixels import Pixels
from radscribe.data.sources.entry import TEST
from radscribe.text.targets.sentences import whole_report

FILE, PATIENTS_FILE, TEST_FILE = "training_images.npy", "training_patients.npy", "test_studies.npy"
_KEY_CHECK = "the record was made with this key"


@dataclass(frozen=True)
class Record:
    """A field is None where the folder does not hold it."""

    images: set[int] | None
    patients: set[int] | None
    """Also None where the folder was made with another key than this user's."""
    test: dict[int, set[int]] | None
    """For each test image, the digests of it together with its reference."""
    key: bytes

    def has_patient(self, patient_id: str) -> bool:
        """Takes a record number, its pseudonym, or its keyed pseudonym."""
        digits = keyed_pseudonym(self.key, patient_id).removeprefix("key-")
        return int(digits, 16) in (self.patients or ())


def digest(pixels: Pixels, text: str = "") -> int:
    return int.from_bytes(hashlib.sha256(pixels.tobytes() + text.encode()).digest()[:8])


def key_path() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "radscribe/site.key")


def write(folder: Path, studies: Iterable[Row], store: RowFile) -> None:
    """Record each study's first image, with its patient or, for a test study, its reference.

    The digests are sorted, so they do not tell a study's place in the data set.
    """
    images, patients, test = set(), {_KEY_CHECK}, set()
    for study in studies:
        pixels = store.row(study["image_rows"][0])
        if study["split"] == TEST:
            test.add((digest(pixels), digest(pixels, whole_report(study))))
            continue
        images.add(digest(pixels))
        if study["patient_id"] != study["study_id"]:  # That stands in for an unknown patient.
            patients.add(pseudonym(study["patient_id"]))
    np.save(folder / FILE, np.array(sorted(images), "<u8"))
    np.save(folder / TEST_FILE, np.array(sorted(test), "<u8"))
    try:
        key = site_key()
    except OSError as error:
        warn(f"the model will know its training images, but not their patients: {error}")
        return
    np.save(folder / PATIENTS_FILE, np.array(sorted(_keyed(key, one) for one in patients), "<u8"))


def read(folder: Path) -> Record:
    images, patients, pairs = (
        np.load(folder / name).tolist() if (folder / name).is_file() else None
        for name in (FILE, PATIENTS_FILE, TEST_FILE)
    )
    key = key_path().read_bytes() if key_path().is_file() else b""
    test: dict[int, set[int]] = {}
    for image, with_reference in pairs or ():
        test.setdefault(image, set()).add(with_reference)
    known = set(patients) if patients and _keyed(key, _KEY_CHECK) in patients else None
    return Record(None if images is None else set(images), known, test or None, key)


def keyed_pseudonym(key: bytes, identifier: str) -> str:
    """What a file may hold in place of an id. A keyed pseudonym is returned as it is."""
    if re.fullmatch(r"key-[0-9a-f]{16}", identifier):
        return identifier
    return f"key-{_keyed(key, pseudonym(identifier)):016x}"


def site_key() -> bytes:
    """This account's secret key, which is made at its first use."""
    path = key_path()
    if not (path.exists() and path.stat().st_size):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_hex())
    return path.read_bytes()


def _keyed(key: bytes, text: str) -> int:
    return int.from_bytes(hmac.digest(key, text.encode(), "sha256")[:8])
