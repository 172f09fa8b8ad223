"""Trains a teacher or a student. They differ only in their pairs, schedule and noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from radscribe.core.params import NoiseParams, Switches
from radscribe.core.params.profile import GeneratorName, Profile, Schedule
from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.validation import validation_scores
from radscribe.models.drafter import Drafter, Habits
from radscribe.models.embeddings import Embeddings, SentenceEncoder
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.inputs import Images, Rngs, training_inputs
from radscribe.models.encoder.network import Encoder
from radscribe.models.generators.beam import Search
from radscribe.models.generators.consensus import Usage
from radscribe.models.generators.guided import GuidedGenerator
from radscribe.models.generators.hierarchical.generator import HierarchicalGenerator
from radscribe.models.generators.interface import GeneratorConfig, TeachingAids
from radscribe.models.generators.transformer import tokens_of
from radscribe.models.generators.vocabulary import Vocabulary, usual_min_count
from radscribe.models.inference import Runner
from radscribe.selftraining.mixture import Mixture, PseudoPairs
from radscribe.selftraining.rounds import joint_score
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.labels import from_sentences
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, Lessons, fit
from radscribe.training.noise import set_model_noise


@dataclass(frozen=True)
class Teaching:
    train: list[Row]
    validation: list[Row]
    images: Images
    embeddings: Embeddings
    labeler: Labeler
    sizes: Profile
    runtime: Runtime

    @cached_property
    def _reader(self) -> SentenceReader:
        return SentenceReader(
            self.labeler, self.sizes.model.drop_history, self.sizes.model.findings_first
        )

    @cached_property
    def _plain_reader(self) -> SentenceReader:
        """Labels come from the whole report, also from sentences that are no part of the target."""
        return SentenceReader(self.labeler)

    def new_model(
        self, encoder: Encoder, name: GeneratorName, use: Switches, beams: int, seed: int
    ) -> Drafter:
        """An untrained generator on the pretrained `encoder`."""
        model, decoding = self.sizes.model, self.sizes.decoding
        reports = [tokens_of(self._reader.target(study["report"])) for study in self.train]
        clinical = ClinicalFeatures.of_embeddings(self.embeddings)
        config = GeneratorConfig(
            name,
            model.width,
            model.layers,
            model.heads,
            model.feedforward,
            model.max_tokens,
            clinical.width if use.clinical_features else 0,
            self.embeddings.width,
            use.mmsa,
            use.matching_loss,
            use.description_loss,
            model.stop_weight,
        )
        min_count = model.min_word_count or usual_min_count(len(reports))
        vocabulary = Vocabulary.of(chain(*reports), min_count)
        usage, min_tokens = None, 0
        if decoding.consensus and name == "guided":
            usage = Usage.of([study["report"] for study in self.train], vocabulary.words)
        elif decoding.min_length_quantile:
            shortest = np.quantile(list(map(len, reports)), decoding.min_length_quantile)
            min_tokens = min(int(shortest), model.max_tokens // 2)
        habits = Habits(
            Search(
                beams, model.max_tokens, min_tokens, decoding.length_penalty, decoding.block_repeats
            ),
            model.drop_history,
            model.findings_first,
            decoding.use_clinical,
            any(len(study["image_rows"]) > 1 for study in self.train),
            usage,
        )
        torch.manual_seed(seed)
        drafter = Drafter(encoder, config, vocabulary, clinical, habits, self.labeler)
        if isinstance(drafter.generator, HierarchicalGenerator):
            vectors = self.embeddings.of(encoder.config.labels.names)
            drafter.generator.set_label_embeddings(torch.from_numpy(vectors))
        encoder.backbone.freeze(max(self.images.cut, self.sizes.encoder.frozen_stride))
        if drafter.generator.encoder_learns_from == "nothing":
            encoder.requires_grad_(False)
        return drafter

    def teacher(self, drafter: Drafter, seed: int, scratch: Path) -> dict[str, float]:
        """Train on the human pairs; returns the validation figures."""
        schedule = self.sizes.teacher
        set_model_noise(drafter, self.sizes.model.dropout, 0.0)
        pairs = Mixture(self.train, None, schedule.batch_size, 0, seed)
        return self._fit(drafter, pairs, schedule, True, seed, scratch, "teacher")

    def student(
        self,
        drafter: Drafter,
        pseudo: PseudoPairs,
        ratio: int,
        noise: NoiseParams,
        seed: int,
        scratch: Path,
    ) -> dict[str, float]:
        """Train on human and pseudo-pairs, with noise; returns the validation figures."""
        schedule, model = self.sizes.student, self.sizes.model
        set_model_noise(drafter, model.dropout * noise.model, model.stochastic_depth * noise.model)
        if isinstance(drafter.generator, HierarchicalGenerator):
            targets = (self._reader.target(report.as_py()) for report in pseudo.taught["report"])
            sentences = (tokenization.readable(one.tokens) for target in targets for one in target)
            self.embeddings.add(sentences, SentenceEncoder(self.sizes.sentence_encoder))
        pairs = Mixture(self.train, pseudo, schedule.batch_size, ratio, seed)
        return self._fit(drafter, pairs, schedule, noise.input, seed, scratch, "student")

    def lessons(
        self, drafter: Drafter, pairs: Mixture, schedule: Schedule, noise: bool
    ) -> Lessons[Row]:
        recombiner = Recombiner((study["report"] for study in self.train), self._reader)
        aids = TeachingAids(recombiner, schedule.recombined, self.embeddings.of)
        drafter.encoder.cut = self.images.cut

        def collate(studies: Sequence[Row], rngs: Rngs) -> Batch:
            labels, plans = self._labels(studies, drafter.encoder.config.labels)
            targets = [self._reader.target(study["report"]) for study in studies]
            # From a pseudo-report alone, a classifier would learn that every near miss is absent.
            beliefs = [
                study.get("probabilities") or stated
                for study, stated in zip(studies, labels.tolist(), strict=True)
            ]
            # From pseudo-reports, it would learn that a finding is always on its likeliest side.
            plans[torch.tensor(["probabilities" in study for study in studies])] = 0
            return (
                training_inputs(studies, rngs, self.images, drafter.clinical, noise)
                | drafter.generator.targets(targets, rngs, aids)
                | {"labels": labels, "beliefs": torch.tensor(beliefs), "plans": plans}
            )

        slow = isinstance(drafter.generator, HierarchicalGenerator)
        factor = self.sizes.model.lstm_step_factor if slow else 1
        return Lessons(factor * schedule.steps(pairs.studies), pairs, collate)

    def _fit(
        self,
        drafter: Drafter,
        pairs: Mixture,
        schedule: Schedule,
        noise: bool,
        seed: int,
        scratch: Path,
        name: str,
    ) -> dict[str, float]:
        runner = Runner(drafter, self.images, self.sizes.decoding.batch_size, self.runtime)
        labels = drafter.encoder.config.labels
        truth, taught = (self._labels(split, labels)[0] for split in (self.validation, self.train))

        def validate() -> dict[str, float]:
            if drafter.generator.encoder_learns_from != "nothing":
                drafter.encoder.calibration.fit(runner.encode(self.validation)[0], truth, taught)
            if isinstance(drafter.generator, GuidedGenerator):
                drafter.generator.rehearse()
            reports = [drafted.beams[0].report for drafted in runner.draft(self.validation)]
            scores = validation_scores(
                reports, [s["report"] for s in self.validation], self.labeler
            )
            return {"score": joint_score(scores)} | scores

        fit(
            drafter,
            self.lessons(drafter, pairs, schedule, noise),
            schedule,
            pretrained=drafter.encoder.parameters(),
            validate=lambda: validate()["score"],
            seed=seed,
            runtime=self.runtime,
            scratch=scratch,
            name=name,
        )
        return validate()

    def _labels(self, studies: Sequence[Row], labels: LabelSet) -> tuple[Tensor, Tensor]:
        read = [
            from_sentences(self._plain_reader.target(study["report"]), labels) for study in studies
        ]
        vectors, plans = (torch.from_numpy(np.stack(part)) for part in zip(*read, strict=True))
        return vectors, plans
