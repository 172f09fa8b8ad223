"""Groups a user's images into studies, and chooses the views of each that a model reads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from radscribe.api.images import ImageLike, InputImage, is_dataset
from radscribe.core.errors import InputError
from radscribe.data.images.attributes import FRONTAL, LATERAL, UNKNOWN
from radscribe.data.images.pixels import Pixels
from radscribe.models.input_check import InputCheck

StudyLike: TypeAlias = "ImageLike | Iterable[ImageLike]"
"""One image, or the views of one study."""

_VIEW_ORDER = (FRONTAL, UNKNOWN, LATERAL)


@dataclass(frozen=True)
class Study:
    views: list[InputImage]
    """The images that the model reads, with the frontal one first."""
    pixels: list[Pixels]
    """Of each of `views`."""
    unread: list[InputImage]
    """The study's other chest radiographs."""
    faults: list[str]
    """What decoding found wrong with the frontal image, in sentences."""


def group_by_study(
    groups: Iterable[Iterable[InputImage]], on_error: Callable[[InputError], object]
) -> list[list[InputImage]]:
    """The images of each study, in order of first appearance.

    An image with a `StudyInstanceUID` belongs to that study, whichever group it is in. The other
    images of a group are one study, and join the group's DICOM study if it has exactly one. An
    image that cannot be opened is passed to `on_error`.
    """
    studies: dict[str | int, list[InputImage]] = {}
    for number, group in enumerate(groups):
        opened, is_whole = [], True
        for image in group:
            try:
                opened.append((image.study_uid, image))
            except InputError as error:
                on_error(error)
                is_whole = False
        if not is_whole:  # Without its frontal image, a group's lateral would be taken for one.
            opened = [(uid, image) for uid, image in opened if uid]
        uids = {uid for uid, _ in opened if uid}
        default = uids.pop() if len(uids) == 1 else number
        for uid, image in opened:
            studies.setdefault(uid or default, []).append(image)
    return list(studies.values())


def read_study(given: StudyLike, size: int, max_views: int, check: InputCheck | None) -> Study:
    """Decode the frontal image and, if `max_views` is 2, the most useful other one."""
    films = sorted(_chest_films(_images_of(given)), key=_preference)
    if films[0].view == LATERAL:
        raise InputError(f"{films[0].name}: a lateral view, and a draft needs a frontal one")
    unlabelled = [one for one in films if one.view == UNKNOWN and one.study_uid]
    if check and films[0] in unlabelled and len(unlabelled) > 1:
        # The order of DICOM files means nothing, so the input check tells which is the frontal.
        flagged = check.warnings(np.stack([one.decode(size)[0] for one in unlabelled]))
        best = min(range(len(unlabelled)), key=lambda index: bool(flagged[index]))
        films.insert(0, films.pop(films.index(unlabelled[best])))
    frontal, *others = films
    if frontal.view == FRONTAL:  # A lateral view adds more than a second frontal one.
        others.sort(key=lambda one: -_VIEW_ORDER.index(one.view))
    views = [frontal, *others[: max_views - 1]]
    for one in others[max_views - 1 :]:
        if one.header is None:  # Only decoding shows that such a file is an image at all.
            one.decode(size)
    decoded = [one.decode(size) for one in views]
    return Study(views, [pixels for pixels, _ in decoded], others[max_views - 1 :], decoded[0][1])


def _images_of(given: StudyLike) -> list[InputImage]:
    one_image = (str, bytes, bytearray, memoryview, np.ndarray)
    if isinstance(given, one_image) or is_dataset(given) or not isinstance(given, Iterable):
        return [InputImage.of(given)]
    if not (images := [InputImage.of(one) for one in given]):
        raise InputError("no image was given")
    for field, kind in (("study_uid", "studies"), ("patient", "patients")):
        names = {getattr(one.header, field): one.name for one in images if one.header}
        names.pop("", None)
        if len(names) > 1:
            first, second, *_ = names.values()
            raise InputError(f"{first} and {second} are of different {kind}, and cannot be merged")
    return images


def _chest_films(images: list[InputImage]) -> list[InputImage]:
    """An export of a study can also hold reports, presentation states or other body parts."""
    refused = {one: one.header.not_a_chest_film for one in images if one.header}
    if not (films := [one for one in images if not refused.get(one)]):
        raise InputError(f"{images[0].name}: {refused[images[0]]}")
    return films


def _preference(image: InputImage) -> tuple[int, bool]:
    return _VIEW_ORDER.index(image.view), bool(image.header and image.header.for_processing)
