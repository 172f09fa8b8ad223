"""Labels for whole reports, in Parquet and as training targets."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from radscribe.core.schemas import Row
from radscribe.text.labeler import NO_FINDING, Labeler
from radscribe.text.targets.findings import Attributes, LabelSet
from radscribe.text.targets.sentences import Sentence


def label_rows(studies: Iterable[Row], labeler: Labeler) -> tuple[list[Row], list[Row]]:
    """Rows of the labels table and of the mentions table."""
    labels: list[Row] = []
    mentions: list[Row] = []
    for study in studies:
        read, key = labeler.label(study["report"]), {"study_id": study["study_id"]}
        statuses = read.diseases | dict.fromkeys(sorted(read.patterns), "positive")
        labels += [key | {"label": label, "status": status} for label, status in statuses.items()]
        mentions += [key | asdict(mention) for mention in read.mentions]
    return labels, mentions


def from_sentences(
    sentences: list[Sentence], label_set: LabelSet
) -> tuple[NDArray[np.float32], Attributes]:
    present = {label for one in sentences for label in one.asserts}
    if present <= {"Support Devices"}:
        present.add(NO_FINDING)
    present.update(pattern for one in sentences for pattern in one.patterns)
    attributes = label_set.attributes(mention for one in sentences for mention in one.mentions)
    return label_set.vector(dict.fromkeys(present, "positive")), attributes
