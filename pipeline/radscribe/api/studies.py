"""Groups a user's images into studies, and chooses the views of each that a model reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np

from radscribe.api.images import RAW_DATA, ImageLike, InputImage, is_dataset
from radscribe.core.errors import InputError
from radscribe.data.images import choice, identity
from radscribe.data.images.files import OnError
from radscribe.data.images.pixels import Pixels, Radiograph
from radscribe.models.input_check import InputCheck, Verdict

StudyLike: TypeAlias = "ImageLike | Iterable[ImageLike]"
"""One image, or the views of one study."""

MISLABELLED = "The header names another view or body part, but the image shows a frontal chest."


@dataclass(frozen=True)
class Study:
    images: list[InputImage]
    """Its radiographs. The chosen ones lead, with the frontal one first."""
    pixels: list[Pixels]
    """Of each chosen image."""
    views: list[str]
    """Of each chosen image: frontal, lateral or unknown."""
    refusal: str | None
    """Why the study gets no report."""
    warnings: list[str] | None
    """What is unusual about the first image. None if it has no known fault and was not checked."""


def group_by_study(
    groups: Iterable[Iterable[InputImage]], on_error: OnError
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


def read_study(given: StudyLike, size: int, check: InputCheck | None) -> Study:
    """Decode a study, choose its frontal film and any second view, and check it."""
    films = _radiographs(_images_of(given))
    decoded = [film.decode(size) for film in films]
    images = [
        Radiograph.of(pixels, film.header) for film, (pixels, _) in zip(films, decoded, strict=True)
    ]
    candidates = [index for index, (_, fault) in enumerate(decoded) if not fault] or [0]
    chosen = choice.choose([images[index] for index in candidates])
    views = {candidates[place]: view for place, view in chosen.views.items()}
    first = next(iter(views))
    image, fault = images[first], decoded[first][1]

    refusal, warnings = fault or _as_refusal(chosen.problem), None
    if check and not fault:
        verdict = check.judge(image.pixels[None])[0]
        # The fitted check knows a frontal chest better than the fixed rule does.
        objection = "" if verdict == Verdict() else choice.objection(image)
        refusal = _as_refusal(objection) or verdict.refusal
        warnings = [verdict.warning] if verdict.warning else []
    notes = [RAW_DATA] if image.for_processing else []
    if choice.objection(image) and not refusal:
        notes.append(MISLABELLED)
    order = dict.fromkeys([*views, *range(len(films))])
    return Study(
        images=[films[index] for index in order],
        pixels=[images[index].pixels for index in views],
        views=list(views.values()),
        refusal=refusal,
        warnings=[*notes, *(warnings or ())] if notes else warnings,
    )


def _as_refusal(objection: str) -> str | None:
    if objection == choice.LATERAL_ONLY:
        return "The study has a lateral view only, and the model reads frontal views."
    return f"The image is {objection}." if objection else None


def _images_of(given: StudyLike) -> list[InputImage]:
    one_image = (str, bytes, bytearray, memoryview, np.ndarray)
    if isinstance(given, one_image) or is_dataset(given) or not isinstance(given, Iterable):
        return [InputImage.of(given)]
    if not (images := [InputImage.of(one) for one in given]):
        raise InputError("no image was given")
    headers = [(one.name, one.header) for one in images if one.header]
    for (first, one), (second, other) in combinations(headers, 2):
        apart = len({one.study_uid, other.study_uid} - {""}) > 1
        if kind := "studies" if apart else identity.conflict([one, other]):
            raise InputError(f"{first} and {second} are of different {kind}, and cannot be merged")
    return images


def _radiographs(images: list[InputImage]) -> list[InputImage]:
    """An export of a study can also hold reports, presentation states and rejected images."""
    headers = {one: one.header for one in images if one.header}
    rejected = identity.rejected(headers.values())
    reasons = {
        one: identity.REJECTED if header.instance_uid in rejected else header.not_a_chest_film
        for one, header in headers.items()
    }
    if not (films := [one for one in images if not reasons.get(one)]):
        raise InputError("; ".join(f"{one.name}: {reasons[one]}" for one in images[:3]))
    return films
