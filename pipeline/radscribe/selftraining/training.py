"""Trains a teacher or a student. They differ only in their pairs, schedule and noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from radscribe.core.arrays import RowFile
from radscribe.core.params import NoiseParams
from radscribe.core.params.profile import Profile, Schedule
from radscribe.models.drafter import Drafter
from radscribe.models.embeddings import Embeddings, SentenceEncoder
from radscribe.models.encoder.examples import Example, attributes_of, labels_of
from radscribe.models.encoder.inputs import Rngs, stored_exams
from radscribe.models.generators.interface import TargetContext
from radscribe.selftraining.mixture import Mixture, PseudoPairs
from radscribe.text import tokenization
from radscribe.text.targets.recombination import Recombiner
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, fit
from radscribe.training.noise import set_model_noise


@dataclass(frozen=True)
class Trainer:
    train: list[Example]
    store: RowFile
    embeddings: Embeddings
    profile: Profile
    runtime: Runtime
    validate: Callable[[Drafter], float | None]
    """The score by which a checkpoint is chosen."""

    def train_teacher(self, drafter: Drafter, seed: int, scratch: Path) -> None:
        """Train on the human pairs."""
        schedule = self.profile.teacher
        self.freeze(drafter, schedule)
        set_model_noise(drafter, self.profile.model.dropout, 0.0)
        pairs = Mixture(self.train, None, schedule.batch_size, 0, seed)
        self._fit(drafter, self.data(drafter, pairs, schedule, True), seed, scratch, "teacher")

    def train_student(
        self,
        drafter: Drafter,
        pseudo: PseudoPairs,
        ratio: int,
        noise: NoiseParams,
        seed: int,
        scratch: Path,
    ) -> int:
        """Train on human pairs and pseudo-pairs, with noise. Returns the number of steps."""
        schedule, model = self.profile.student, self.profile.model
        self.freeze(drafter, schedule)
        set_model_noise(drafter, model.dropout * noise.model, model.stochastic_depth * noise.model)
        if drafter.generator.needs_sentence_vectors:
            reports = (tokenization.sentence_tokens(one) for one in pseudo.reports())
            sentences = (tokenization.readable(tokens) for report in reports for tokens in report)
            encoder = SentenceEncoder(self.profile.sentence_encoder, str(self.runtime.device))
            self.embeddings.add(sentences, encoder)
        pairs = Mixture(self.train, pseudo, schedule.batch_size, ratio, seed)
        data = self.data(drafter, pairs, schedule, noise.input)
        self._fit(drafter, data, seed, scratch, "student")
        return data.steps

    def freeze(self, drafter: Drafter, schedule: Schedule) -> None:
        network = drafter.classifier.network.requires_grad_(True)
        network.backbone.freeze(self.profile.encoder.frozen_stride)
        is_fixed = drafter.generator.encoder_learns_from == "nothing"
        if is_fixed or not schedule.backbone_learning_rate:
            network.requires_grad_(False)

    def data(
        self, drafter: Drafter, pairs: Mixture, schedule: Schedule, noise: bool
    ) -> TrainingData[Example]:
        reader = drafter.generator.reader
        recombiner = Recombiner((one.report(reader) for one in self.train), reader)
        context = TargetContext(recombiner, schedule.recombined, self.embeddings.of)
        noise_at = drafter.classifier.network.config.image_size if noise else None

        def collate(examples: Sequence[Example], rngs: Rngs) -> Batch:
            exams = [*stored_exams((one.study for one in examples), self.store)]
            log_odds = [one.labels if one.log_odds is None else one.log_odds for one in examples]
            return (
                drafter.inputs.training(exams, rngs, noise_at)
                | drafter.generator.targets([one.report(reader) for one in examples], rngs, context)
                | {
                    "hard_labels": labels_of(examples),
                    "is_pseudo": torch.tensor([[one.log_odds is not None] for one in examples]),
                    "log_odds": torch.from_numpy(np.stack(log_odds)),
                    "attributes": attributes_of(examples),
                }
            )

        factor = self.profile.model.lstm_step_factor if drafter.generator.is_recurrent else 1
        return TrainingData(factor * schedule.steps(pairs.studies), pairs, collate)

    def _fit(
        self, drafter: Drafter, data: TrainingData[Example], seed: int, scratch: Path, name: str
    ) -> None:
        fit(
            drafter,
            data,
            getattr(self.profile, name),
            pretrained=drafter.classifier.parameters(),
            validate=lambda: self.validate(drafter),
            seed=seed,
            runtime=self.runtime,
            scratch=scratch,
            name=name,
        )
