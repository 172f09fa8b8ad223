"""Trains a teacher or a student. They differ only in their pairs, loss, schedule and noise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from radscribe.core.params.profile import TextSchedule
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.examples import Example, attributes_of, labels_of
from radscribe.models.encoder.inputs import Rngs, stored_exams
from radscribe.models.generators.interface import TargetContext
from radscribe.models.training_context import TrainingContext
from radscribe.selftraining.methods import Method
from radscribe.selftraining.mixture import Mixture, PseudoPairs
from radscribe.selftraining.round_model import checkpoint_score
from radscribe.text import tokenization
from radscribe.text.targets.recombination import Recombiner
from radscribe.training.loop import Batch, TrainingData, fit
from radscribe.training.noise import set_model_noise


class StudentObjective(nn.Module):
    def __init__(self, student: Drafter, method: Method) -> None:
        super().__init__()
        self.student, self.method = student, method

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        return self.method.student_losses(self.student, batch)


def train_teacher(teacher: Drafter, context: TrainingContext) -> None:
    """Train on the human pairs."""
    profile, seed = context.params.active_profile, context.params.seed
    set_model_noise(teacher, profile.model.dropout, 0.0)
    pairs = Mixture(context.train, None, profile.teacher.batch_size, 0, seed)
    data = training_data(teacher, pairs, profile.teacher, context, input_noise=True)
    _fit("teacher", teacher, teacher, data, context, seed)


def train_student(
    student: Drafter, pseudo: PseudoPairs, method: Method, context: TrainingContext, seed: int
) -> int:
    """Train on human pairs and pseudo-pairs, with noise. Returns the number of steps."""
    params, profile = context.params, context.params.active_profile
    sizes, noise = profile.model, params.noise
    set_model_noise(student, sizes.dropout * noise.model, sizes.stochastic_depth * noise.model)
    if student.generator.needs_sentence_vectors:
        reports = map(tokenization.sentence_tokens, pseudo.reports())
        sentences = (tokenization.readable(tokens) for report in reports for tokens in report)
        context.embeddings.add(sentences, profile.sentence_encoder, str(context.runtime.device))
    pairs = Mixture(context.train, pseudo, profile.student.batch_size, params.pseudo_ratio, seed)
    data = training_data(student, pairs, profile.student, context, noise.input)
    _fit("student", student, StudentObjective(student, method), data, context, seed)
    return data.steps


def training_data(
    model: Drafter,
    pairs: Mixture,
    schedule: TextSchedule,
    context: TrainingContext,
    input_noise: bool,
) -> TrainingData[Example]:
    generator, reader = model.generator, model.generator.reader
    recombiner = Recombiner((example.report(reader) for example in context.train), reader)
    sources = TargetContext(recombiner, schedule.recombined, context.embeddings.of)
    noise_at = model.classifier.network.config.image_size if input_noise else None

    def collate(examples: Sequence[Example], rngs: Rngs) -> Batch:
        exams = [*stored_exams((example.study for example in examples), context.store)]
        is_pseudo = [[example.target_logits is not None] for example in examples]
        targets = [0 * e.labels if e.target_logits is None else e.target_logits for e in examples]
        return (
            model.inputs.training(exams, rngs, noise_at)
            | generator.targets([example.report(reader) for example in examples], rngs, sources)
            | {
                "hard_labels": labels_of(examples),
                "attributes": attributes_of(examples),
                "is_pseudo": torch.tensor(is_pseudo),
                "target_logits": torch.from_numpy(np.stack(targets)),
            }
        )

    factor = context.params.active_profile.model.lstm_step_factor if generator.is_recurrent else 1
    return TrainingData(factor * schedule.steps(pairs.studies), pairs, collate)


def _fit(
    name: str,
    model: Drafter,
    objective: nn.Module,
    data: TrainingData[Example],
    context: TrainingContext,
    seed: int,
) -> None:
    profile, network = context.params.active_profile, model.classifier.network
    schedule: TextSchedule = getattr(profile, name)
    network.requires_grad_(True).backbone.freeze(profile.encoder.frozen_stride)
    if model.generator.encoder_learns_from == "nothing" or not schedule.backbone_learning_rate:
        network.requires_grad_(False)
    fit(
        objective,
        data,
        schedule,
        pretrained=network.parameters(),
        validate=lambda: checkpoint_score(model, context),
        seed=seed,
        runtime=context.runtime,
        scratch=context.scratch,
        name=name,
    )
