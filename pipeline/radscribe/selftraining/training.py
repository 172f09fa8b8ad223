"""Trains a teacher or a student. They differ only in their pairs, schedule and noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from radscribe.core.params import NoiseParams
from radscribe.core.params.profile import Profile, Schedule
from radscribe.core.schemas import Row
from radscribe.models.drafter import Drafter
from radscribe.models.embeddings import Embeddings, SentenceEncoder
from radscribe.models.encoder.inputs import Images, Rngs, training_inputs
from radscribe.models.encoder.network import Encoder
from radscribe.models.ensemble.ensemble import Ensemble
from radscribe.models.generators.interface import TargetContext
from radscribe.models.inference import Predictor, ProbeScores
from radscribe.selftraining.mixture import Mixture, PseudoPairs
from radscribe.selftraining.rounds import Scores
from radscribe.selftraining.validation import OutOfFold, Validation
from radscribe.text import tokenization
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.labels import from_sentences
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, fit
from radscribe.training.noise import set_model_noise


@dataclass(frozen=True)
class Trainer:
    train: list[Row]
    validation: list[Row]
    images: Images
    probes: ProbeScores | None
    out_of_fold: OutOfFold | None
    embeddings: Embeddings
    reader: SentenceReader
    profile: Profile
    runtime: Runtime

    @cached_property
    def _label_reader(self) -> SentenceReader:
        """Labels come from the whole report, also from sentences that are no part of the target."""
        return SentenceReader(self.reader.labeler)

    def train_teacher(self, drafter: Drafter, seed: int, scratch: Path) -> None:
        """Train on the human pairs."""
        schedule, model = self.profile.teacher, self.profile.model
        self.freeze(drafter, schedule)
        set_model_noise(drafter, model.dropout, 0.0)
        pairs = Mixture(self.train, None, schedule.batch_size, 0, seed)
        self._fit(drafter, pairs, schedule, True, seed, scratch, "teacher")

    def train_student(
        self,
        drafter: Drafter,
        pseudo: PseudoPairs,
        ratio: int,
        noise: NoiseParams,
        seed: int,
        scratch: Path,
    ) -> None:
        """Train on human pairs and pseudo-pairs, with noise."""
        schedule, model = self.profile.student, self.profile.model
        self.freeze(drafter, schedule)
        set_model_noise(drafter, model.dropout * noise.model, model.stochastic_depth * noise.model)
        if drafter.generator.needs_sentence_vectors:
            targets = (self.reader.target(report.as_py()) for report in pseudo.targets["report"])
            sentences = (tokenization.readable(one.tokens) for target in targets for one in target)
            self.embeddings.add(sentences, SentenceEncoder(self.profile.sentence_encoder))
        pairs = Mixture(self.train, pseudo, schedule.batch_size, ratio, seed)
        self._fit(drafter, pairs, schedule, noise.input, seed, scratch, "student")

    def join_and_validate(self, drafter: Drafter, networks: list[Encoder]) -> dict[str, Scores]:
        """Give a trained model its ensemble of `networks` and the probes, if there are any."""
        if networks or self.probes:
            labels = drafter.encoder.config.labels
            drafter.ensemble = Ensemble(networks, self.probes is not None, labels)
        return self._validate(drafter)

    def freeze(self, drafter: Drafter, schedule: Schedule) -> None:
        drafter.encoder.requires_grad_(True)
        drafter.encoder.backbone.freeze(max(self.images.cut, self.profile.encoder.frozen_stride))
        if (
            drafter.generator.encoder_learns_from == "nothing"
            or not schedule.backbone_learning_rate
        ):
            drafter.encoder.requires_grad_(False)

    def data(
        self, drafter: Drafter, pairs: Mixture, schedule: Schedule, noise: bool
    ) -> TrainingData[Row]:
        recombiner = Recombiner((self.reader.target(s["report"]) for s in self.train), self.reader)
        context = TargetContext(recombiner, schedule.recombined, self.embeddings.of)

        def collate(studies: Sequence[Row], rngs: Rngs) -> Batch:
            hard_labels, attributes = self._labels(studies, drafter.encoder.config.labels)
            targets = [self.reader.target(study["report"]) for study in studies]
            # A pseudo-pair's labels are the teacher's probabilities. Its report alone would say
            # that every finding just under the threshold is absent.
            soft_labels = [
                study.get("probabilities") or stated
                for study, stated in zip(studies, hard_labels.tolist(), strict=True)
            ]
            # No side or zone loss on pseudo-pairs: the teacher nearly always writes the commonest
            # side, and the student would copy that.
            attributes[torch.tensor(["probabilities" in study for study in studies])] = 0
            return (
                training_inputs(studies, rngs, self.images, drafter.clinical, noise)
                | drafter.generator.targets(targets, rngs, context)
                | {
                    "hard_labels": hard_labels,
                    "soft_labels": torch.tensor(soft_labels),
                    "attributes": attributes,
                }
            )

        factor = self.profile.model.lstm_step_factor if drafter.generator.is_recurrent else 1
        return TrainingData(factor * schedule.steps(pairs.studies), pairs, collate)

    def _fit(
        self,
        drafter: Drafter,
        pairs: Mixture,
        schedule: Schedule,
        noise: bool,
        seed: int,
        scratch: Path,
        name: str,
    ) -> None:
        fit(
            drafter,
            self.data(drafter, pairs, schedule, noise),
            schedule,
            pretrained=drafter.encoder.parameters(),
            validate=lambda: (
                None if self.out_of_fold else self._validate(drafter)["alone"]["score"]
            ),
            seed=seed,
            runtime=self.runtime,
            scratch=scratch,
            name=name,
        )

    def _validate(self, drafter: Drafter) -> dict[str, Scores]:
        labels, batch_size = drafter.encoder.config.labels, self.profile.decoding.batch_size
        validation = Validation(
            self.validation,
            *self._labels(self.validation, labels),
            self._labels(self.train, labels)[0],
            self.out_of_fold,
        )
        return validation.run(
            Predictor(drafter, self.images, self.probes, batch_size, self.runtime)
        )

    def _labels(self, studies: Sequence[Row], labels: LabelSet) -> tuple[Tensor, Tensor]:
        read = [from_sentences(self._label_reader.target(s["report"]), labels) for s in studies]
        vectors, attributes = (torch.from_numpy(np.stack(part)) for part in zip(*read, strict=True))
        return vectors, attributes
