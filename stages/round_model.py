"""What the teacher's and the student's stages share: their trainer, and how a round ends."""

from dataclasses import replace

import torch

from radscribe.core import artifacts
from radscribe.core.arrays import RowFile
from radscribe.core.params import Params
from radscribe.models.classifier.fitting import HeldOut, OutOfFold, Sample, read_scores
from radscribe.models.classifier.frozen import use_feature_cache
from radscribe.models.classifier.members import Member, load_member
from radscribe.models.drafter import Drafter
from radscribe.models.embeddings import Embeddings
from radscribe.models.encoder.examples import (
    attributes_of,
    is_cross_validated,
    labels_of,
    read_examples,
)
from radscribe.models.pretraining.folder import Pretrained
from radscribe.selftraining.initialisation import new_model
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import record_validation
from radscribe.selftraining.training import Trainer
from radscribe.selftraining.validation import score
from radscribe.text.labeler import Labeler
from radscribe.training import device
from stages.run import cache_folder
from stages.targets import input_format, label_set

_POOL_SAMPLE = range(30, 301)


class RoundModel:
    def __init__(self, params: Params) -> None:
        self.params, self.labels = params, label_set(params)
        self.runtime, self.store = device.start(params.compute), RowFile(artifacts.IMAGES)
        self.train = read_examples(artifacts.TRAIN, self.labels)
        self.validation = read_examples(artifacts.VALIDATION, self.labels)
        self.cross_validated = is_cross_validated(self.train, self.validation)
        self.pretrained = Pretrained.open(artifacts.PRETRAINED)
        embeddings, profile = Embeddings(artifacts.EMBEDDINGS), params.active_profile
        self.trainer = Trainer(
            self.train, self.store, embeddings, profile, self.runtime, self._score_checkpoint
        )

    def untrained(self) -> Drafter:
        """A new generator on the supervised network."""
        classifier = self.held_out(public=False).fit(load_member(artifacts.ENCODER), [])
        labeler = Labeler(artifacts.PHRASES)
        return new_model(classifier, self.train, self.trainer.embeddings, labeler, self.params)

    def finish(
        self,
        this: artifacts.Round,
        trained: Drafter,
        others: list[Member],
        steps: int = 0,
        pool: int = 0,
    ) -> HeldOut:
        """Calibrate, score and save the network alone, and in an ensemble with `others`. Both
        have the pretrained heads as their prior."""
        held_out, figures = self.held_out(public=True), {}
        heads = [self.pretrained.heads(self.labels)] if self.pretrained else []
        batch_size = self.params.active_profile.decoding.batch_size
        variants: dict[str, list[Member]] = {"alone": [*heads]}
        if others:
            variants["ensemble"] = [*heads, *others]
        for member in heads + others:
            use_feature_cache(member, cache_folder())
        for variant, members in variants.items():
            fitted = held_out.fit(trained.classifier.network, members, pool * (variant == "alone"))
            model = trained.with_classifier(fitted)
            figures[variant] = score(model, held_out, batch_size)
            model.save(this.model / "alone" if others and variant == "alone" else this.model)
        record_validation(this, figures, self.cross_validated, steps)
        return held_out

    def held_out(self, public: bool) -> HeldOut:
        studies = [example.study for example in self.validation]
        truth = labels_of(self.validation), attributes_of(self.validation)
        validation, pretrained = Sample(studies, self.store, *truth), self.pretrained
        nothing = torch.zeros(len(self.labels.names), dtype=torch.bool)
        return HeldOut(
            validation,
            pretrained.held_out(self.labels) if pretrained and public else None,
            labels_of(self.train),
            pretrained.knows(self.labels) if pretrained else nothing,
            self._out_of_fold(validation) if self.cross_validated else None,
            input_format(self.params),
            self.runtime,
        )

    def _out_of_fold(self, validation: Sample) -> OutOfFold:
        pool = read_pool()[: _POOL_SAMPLE[-1]].to_pylist()
        unseen = replace(validation, studies=pool) if len(pool) in _POOL_SAMPLE else validation
        paths = artifacts.NETWORK_OUT_OF_FOLD, artifacts.PROBES_OUT_OF_FOLD
        return OutOfFold(read_scores(paths[0]), read_scores(paths[1]), unseen)

    def _score_checkpoint(self, drafter: Drafter) -> float | None:
        if self.cross_validated:
            return None
        held_out = self.held_out(public=False)
        calibrated = drafter.with_classifier(held_out.fit(drafter.classifier.network, []))
        batch_size = self.params.active_profile.decoding.batch_size
        return float(score(calibrated, held_out, batch_size)["score"])
