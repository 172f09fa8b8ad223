"""The one reading of each report: its labels, its findings and its cleaned sentences."""

from collections.abc import Iterable
from dataclasses import asdict

import numpy as np
from numpy.typing import NDArray

from radscribe.core.schemas import Row
from radscribe.text.labeler import NO_FINDING, ReportLabels
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, SUPPORT_DEVICES
from radscribe.text.targets.findings import Attributes, LabelSet
from radscribe.text.targets.sentences import Sentence, SentenceReader, whole_report

_FINDING = ("label", "status", "side", "zone", "severity")


def read_reports(
    studies: Iterable[Row], reader: SentenceReader
) -> tuple[list[Row], list[Row], list[Row]]:
    """Rows of the targets table, the labels table and the mentions table."""
    targets, labels, mentions = [], [], []
    for study in studies:
        whole, key = whole_report(study), {"study_id": study["study_id"]}
        read = reader.labeler.label(whole)
        # The papers' generators learn a report's section as it was written.
        sentences = reader.target(study["report"], whole if reader.drop_history else None)
        targets.append(key | _target(read, sentences))
        statuses = read.diseases | dict.fromkeys(sorted(read.patterns), POSITIVE)
        labels += [key | {"label": label, "status": status} for label, status in statuses.items()]
        mentions += [key | asdict(mention) for mention in read.mentions]
    return targets, labels, mentions


def _target(read: ReportLabels, sentences: list[Sentence]) -> Row:
    found = (mention for mention in read.mentions if mention.status != NEGATIVE)
    return {
        "labels": sorted(read.found | read.patterns | ({NO_FINDING} if read.is_normal else set())),
        "findings": [{key: getattr(mention, key) for key in _FINDING} for mention in found],
        "sentences": [" ".join(sentence.tokens) for sentence in sentences],
    }


def from_sentences(
    sentences: list[Sentence], label_set: LabelSet
) -> tuple[NDArray[np.float32], Attributes]:
    """The labels of a report that a model wrote or recombined."""
    present = {label for one in sentences for label in one.asserts}
    if present <= {SUPPORT_DEVICES} and not any(one.other_abnormalities for one in sentences):
        present.add(NO_FINDING)
    present.update(pattern for one in sentences for pattern in one.patterns)
    attributes = label_set.attributes(mention for one in sentences for mention in one.mentions)
    return label_set.vector(dict.fromkeys(present, POSITIVE)), attributes
