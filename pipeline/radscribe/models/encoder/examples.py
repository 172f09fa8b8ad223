"""Studies with the labels that the encoder learns."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from radscribe.core.errors import InputError
from radscribe.core.schemas import Row
from radscribe.text.labeler import Mention
from radscribe.text.targets.findings import UNKNOWN, Attributes, LabelSet


@dataclass(frozen=True)
class Example:
    study: Row
    """It has no `report` when its labels came with a pool."""
    labels: NDArray[np.float32]
    attributes: Attributes


def reported_examples(
    studies: list[Row], labels: list[Row], mentions: list[Row], label_set: LabelSet
) -> list[Example]:
    statuses = _by_study(labels)
    mentioned: dict[str, list[Mention]] = {}
    for row in mentions:
        mention = Mention(**{key: value for key, value in row.items() if key != "study_id"})
        mentioned.setdefault(row["study_id"], []).append(mention)
    return [
        Example(
            study,
            label_set.vector(statuses.get(key, {})),
            label_set.attributes(mentioned.get(key, [])),
        )
        for study in studies
        for key in [study["study_id"]]
    ]


def pool_examples(studies: list[Row], labels: list[Row], label_set: LabelSet) -> list[Example]:
    """Pool studies that came with labels. A label that a pool never gives is unknown for all its
    studies. Any other label is negative for a study that does not state it."""
    statuses = _by_study(labels)
    labelled = [s for s in studies if s["split"] == "pool" and s["study_id"] in statuses]
    if not labelled:
        raise InputError("pretrain_on_pool_labels is true, but no pool came with labels")
    given: dict[str, dict[str, str]] = {}
    for study in labelled:
        given.setdefault(study["source"], {}).update(
            dict.fromkeys(statuses[study["study_id"]], "negative")
        )
    return [
        Example(
            study,
            label_set.vector(given[study["source"]] | statuses[study["study_id"]], UNKNOWN),
            label_set.attributes([]),
        )
        for study in labelled
    ]


def _by_study(labels: list[Row]) -> dict[str, dict[str, str]]:
    statuses: dict[str, dict[str, str]] = {}
    for row in labels:
        statuses.setdefault(row["study_id"], {})[row["label"]] = row["status"]
    return statuses
