"""All that a network, a member or a scorer may learn from, and where it runs."""

from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile
from radscribe.core.params import Params
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.examples import read_examples
from radscribe.models.encoder.inputs import InputFormat
from radscribe.models.inputs.clinical import ClinicalFeatures
from radscribe.models.pretraining.folder import Pretrained
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.training import device


class TrainingContext:
    def __init__(self, params: Params, cache: Path, scratch: Path, patterns: bool) -> None:
        """`scratch` keeps checkpoints. With `patterns`, the labels include Zhou et al.'s
        description patterns."""
        self.params, self.cache, self.scratch = params, cache, scratch
        self.runtime, self.store = device.start(params.compute), RowFile(artifacts.IMAGES)
        self.labeler = Labeler(artifacts.PHRASES)
        self.labels = LabelSet.of(self.labeler, patterns)
        self.train = read_examples(artifacts.TRAIN, self.labels)
        self.validation = read_examples(artifacts.VALIDATION, self.labels)
        self.pretrained = Pretrained.open(artifacts.PRETRAINED)

    @cached_property
    def cross_validated(self) -> bool:
        """Under cross-validation, the same studies train and validate."""
        trained = {example.study["study_id"] for example in self.train}
        return self.validation[0].study["study_id"] in trained

    @cached_property
    def embeddings(self) -> Embeddings:
        return Embeddings(artifacts.EMBEDDINGS)

    @cached_property
    def seen_in_pretraining(self) -> Tensor:
        """[labels]: whether pretraining had cases of each."""
        cases = self.pretrained.description["cases"] if self.pretrained else {}
        return torch.tensor([bool(cases.get(name)) for name in self.labels.names])

    def input_format(self, inputs: list[str]) -> InputFormat:
        """For a model that is given these `inputs` beside the frontal image."""
        words = self.embeddings.indication_words
        return InputFormat(
            ClinicalFeatures(words, self.embeddings.of(words)),
            {name: self.params.part("inputs", name) for name in inputs},
            self.params.active_profile.encoder.lateral,
        )
