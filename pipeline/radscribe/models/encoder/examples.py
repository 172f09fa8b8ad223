"""Studies with what a model learns from them."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.text.labeler import Mention
from radscribe.text.targets.findings import Attributes, LabelSet
from radscribe.text.targets.sentences import Sentence, SentenceReader


@dataclass(frozen=True)
class Example:
    study: Row
    labels: NDArray[np.float32]
    attributes: Attributes
    sentences: list[str]
    """The cleaned report. Spaces part the tokens of a sentence."""
    target_logits: NDArray[np.float32] | None = None
    """For a pseudo-pair: what its method makes of the teacher's logits."""

    def report(self, reader: SentenceReader) -> list[Sentence]:
        return [reader.sentence(tuple(one.split())) for one in self.sentences]


@dataclass(frozen=True, eq=False)
class Sample:
    """Studies with their images and their true labels."""

    studies: Sequence[Row]
    store: RowFile
    labels: Tensor
    attributes: Tensor


def read_examples(split: Path, label_set: LabelSet) -> list[Example]:
    """The studies of the training or validation file, with their rows of the targets table."""
    studies = {study["study_id"]: study for study in schemas.each_row(split)}
    examples = {
        name: _example(studies[name], target, label_set)
        for target in schemas.each_row(artifacts.TARGETS)
        if (name := target["study_id"]) in studies
    }
    return [examples[name] for name in studies]


def _example(study: Row, target: Row, label_set: LabelSet) -> Example:
    mentions = (Mention(start=0, end=0, text="", **one) for one in target["findings"])
    labels = label_set.vector(dict.fromkeys(target["labels"], "positive"))
    sentences = list(map(sys.intern, target["sentences"]))  # Most recur.
    return Example(study, labels, label_set.attributes(mentions), sentences)


def labels_of(examples: Iterable[Example]) -> Tensor:
    return torch.from_numpy(np.stack([example.labels for example in examples]))


def attributes_of(examples: Iterable[Example]) -> Tensor:
    return torch.from_numpy(np.stack([example.attributes for example in examples]))
