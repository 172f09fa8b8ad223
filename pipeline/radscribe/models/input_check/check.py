"""The fitted input check: its verdicts, and its folder on disk."""

from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save

from radscribe.core import manifest
from radscribe.core.files import atomic_directory
from radscribe.models.input_check.detector import Detector
from radscribe.models.input_check.examples import Kind
from radscribe.models.input_check.features import THUMBNAIL, Images, describe, resized

DESCRIPTION, WEIGHTS = "input_check.json", "weights.safetensors"

WARNINGS = {
    "turned": "The image looks turned or upside down.",
    "negative": "The image looks like a negative, with dark bone and bright lungs.",
    "lateral": "The image looks like a lateral view, and the model reads frontal views.",
    "partial": "The image looks like a partial field, with part of the chest cut off or covered.",
    "blank": "The image is blank or nearly blank.",
    "not_a_radiograph": "The image is probably not a radiograph of the chest.",
    "unfamiliar": "The image is unlike the training films, and may not be a frontal chest film.",
}

UNUSUAL = "The image is probably a frontal chest film, but is unlike most of the training films."

_BLANK_GREY_LEVELS = 12
_FAR = 1.15
"""Past `max_distance` a film is unusual, and past this multiple of it the image is refused."""


@dataclass(frozen=True)
class Verdict:
    """At most one of the two is set, and neither for an ordinary film."""

    refusal: str | None = None
    """Why the image is no upright frontal chest film."""
    warning: str | None = None
    """That it is one, but unusual."""


@dataclass(frozen=True)
class InputCheck:
    detectors: tuple[Detector, ...]
    """One from each fold of the cross-validation. Their scores are averaged."""
    max_log_odds: float
    """A fault that is likelier than this against an ordinary film is a refusal."""
    max_distance: float
    frontals: int
    """How many frontal films it was fitted on."""
    laterals: int

    def judge(self, pixels: Images) -> list[Verdict]:
        """A verdict on each image of [n, size, size]."""
        features = describe(resized(pixels, THUMBNAIL))
        log_odds = np.mean([one.log_odds(features) for one in self.detectors], axis=0)
        distances = np.mean([one.distance(features) for one in self.detectors], axis=0)
        return list(map(self._verdict, pixels, log_odds, distances))

    def _verdict(self, image: Images, log_odds: NDArray[np.float32], distance: float) -> Verdict:
        if is_blank(image):
            return Verdict(refusal=WARNINGS["blank"])
        if log_odds.max() > self.max_log_odds:
            return Verdict(refusal=WARNINGS[Kind(int(log_odds.argmax()) + 1).name.lower()])
        if distance > _FAR * self.max_distance:
            return Verdict(refusal=WARNINGS["unfamiliar"])
        unusual = log_odds.max() > 0 or distance > self.max_distance
        return Verdict(warning=UNUSUAL if unusual else None)

    def save(self, folder: Path) -> None:
        """Replace `folder`, which holds nothing but the check."""
        arrays = {
            f"{number}.{name}": array
            for number, detector in enumerate(self.detectors)
            for name, array in asdict(detector).items()
        }
        with atomic_directory(folder) as partial:
            (partial / WEIGHTS).write_bytes(save(arrays))
            description = {
                "detectors": len(self.detectors),
                "thresholds": {"log_odds": self.max_log_odds, "distance": self.max_distance},
                "films": {"frontal": self.frontals, "lateral": self.laterals},
                "sha256": {WEIGHTS: manifest.checksum(partial / WEIGHTS)},
            }
            manifest.write_description(partial / DESCRIPTION, description)

    @classmethod
    def load(cls, folder: Path) -> Self:
        description = manifest.read_description(folder / DESCRIPTION)
        arrays = load_file(folder / WEIGHTS)
        detectors = tuple(
            Detector(*(arrays[f"{number}.{field.name}"] for field in fields(Detector)))
            for number in range(description["detectors"])
        )
        thresholds, films = description["thresholds"], description["films"]
        return cls(
            detectors,
            max_log_odds=thresholds["log_odds"],
            max_distance=thresholds["distance"],
            frontals=films["frontal"],
            laterals=films["lateral"],
        )


def is_blank(image: NDArray[np.uint8]) -> bool:
    """Whether nine tenths of the image are one grey, which allows for a side marker or a label."""
    step = max(len(image) // THUMBNAIL, 1)
    levels = np.sort(image[::step, ::step], axis=None)
    spread = len(levels) * 9 // 10
    return bool((levels[spread:] - levels[:-spread]).min() < _BLANK_GREY_LEVELS)
