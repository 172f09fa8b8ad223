"""Which of a study's images is its original frontal chest film. Ingest and drafting both ask."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from radscribe.data.images.attributes import FRONTAL, LATERAL, UNKNOWN
from radscribe.data.images.pixels import Pixels, Radiograph

LATERAL_ONLY = "lateral only: the study has no usable frontal image"

_VIEW_ORDER = (FRONTAL, UNKNOWN, LATERAL)
CLEARLY_FRONTAL = 0.6
_MARGIN = 0.15
"""Two frontal films of one patient seldom differ by more than this in `frontality`."""


@dataclass(frozen=True)
class Choice:
    views: dict[int, str]
    """The index and view of the first image to read, and of a second one if there is one."""
    problem: str
    """Why the first image is no frontal chest film, going by its tags and its pixels, or blank."""


def choose(images: Sequence[Radiograph]) -> Choice:
    """Tags rank the images, but they are often wrong, so clear pixels overrule them."""
    scores = [frontality(image.pixels) for image in images]

    def near_the_best(indices: list[int]) -> list[int]:
        return [i for i in indices if scores[i] >= max(scores[j] for j in indices) - _MARGIN]

    everything = list(range(len(images)))
    clear = max(scores) >= CLEARLY_FRONTAL
    plausible = near_the_best(everything) if clear else everything
    best_rank = min(_rank(images[i]) for i in plausible)
    equals = near_the_best([i for i in plausible if _rank(images[i]) == best_rank])
    first = max(equals, key=lambda i: images[i].taken)  # An exposure is repeated if it failed.

    views = {first: UNKNOWN if images[first].view == UNKNOWN else FRONTAL}
    others = [i for i in everything if i != first and not images[i].doubt]
    for index in sorted(others, key=lambda i: (images[i].demerits, scores[i])):
        unlike_a_frontal = index not in plausible and scores[index] < CLEARLY_FRONTAL
        if images[index].view == views[first] == UNKNOWN:
            views[index] = UNKNOWN
        elif images[index].view == LATERAL or unlike_a_frontal:
            views[index] = LATERAL
        if len(views) == 2:
            break
    return Choice(views, "" if scores[first] >= CLEARLY_FRONTAL else objection(images[first]))


def objection(image: Radiograph) -> str:
    """What the tags say against reading this image as a frontal chest film, or blank."""
    return image.doubt or (LATERAL_ONLY if image.view == LATERAL else "")


def _rank(image: Radiograph) -> tuple[bool, int, int]:
    return bool(objection(image)), image.demerits, _VIEW_ORDER.index(image.view)


def frontality(pixels: Pixels) -> float:
    """Up to 1 for two dark lungs that mirror each other between a bright middle and bright walls.

    Nothing is fitted, so it serves before any model exists. Positions are on a 32 x 32 thumbnail.
    """
    grey = np.asarray(Image.fromarray(pixels).resize((32, 32), Image.Resampling.BOX), np.float32)
    grey = grey / (grey.std() + 1)
    profile, edges = grey[7:19].mean(0), np.gradient(grey[2:26], axis=1)
    contrast = symmetry = -1.0
    for middle in range(13, 20):  # The patient may stand off centre.
        lungs = profile[middle - 9 : middle - 3].mean(), profile[middle + 3 : middle + 9].mean()
        contrast = max(contrast, profile[middle - 1 : middle + 1].mean() - max(lungs))
        left, right = edges[:, middle - 12 : middle], -edges[:, middle : middle + 12][:, ::-1]
        symmetry = max(symmetry, 2 * (left * right).sum() / ((left**2 + right**2).sum() + 1e-6))
    walls = min(side[1:7].max() - side[6:13].min() for side in (profile, profile[::-1]))
    return float(min(contrast, 1) + min(walls, 1) + 3 * symmetry) / 5
