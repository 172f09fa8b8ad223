"""Calibrates a model on validation, and scores it there: alone, and with its ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.validation import validation_scores
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.pretraining import mean_disease_auc
from radscribe.models.inference import Predictor
from radscribe.models.reliability import fit_reliability, nameable_places
from radscribe.selftraining.rounds import Scores, joint_score
from radscribe.text.targets.findings import SIDES


@dataclass(frozen=True)
class OutOfFold:
    """What encoders predicted for the studies that they did not train on, in validation's order."""

    logits: Tensor
    attributes: Tensor
    pool_sample: Sequence[Row]
    """Studies that no network has a report of, which show the scale of a network's logits."""


@dataclass(frozen=True)
class Validation:
    studies: list[Row]
    labels: Tensor
    attributes: Tensor
    train_labels: Tensor
    out_of_fold: OutOfFold | None

    def run(self, predictor: Predictor) -> dict[str, Scores]:
        """Returns the figures of each of the model's variants, "alone" and "ensemble"."""
        drafter, ensemble = predictor.drafter, predictor.drafter.ensemble
        if self.out_of_fold:
            predictor = self._with_out_of_fold(predictor, self.out_of_fold)
        scores, attributes = predictor.classify(self.studies)
        drafter.encoder.calibration.fit(scores[0], self.labels, self.train_labels)
        if drafter.decoding.known_sentences is not None:
            predicted = self.out_of_fold.attributes if self.out_of_fold else attributes
            drafter.nameable_places = self._nameable_places(predicted)
        drafter.generator.after_training()
        figures = {}
        if ensemble is not None:
            if not (self.out_of_fold and self.out_of_fold.pool_sample):
                ensemble.fit_scales(scores)
            ensemble.calibration.fit(ensemble(scores), self.labels, self.train_labels)
            figures["ensemble"] = self._score(predictor, drafter)
        drafter.ensemble = None
        figures["alone"] = self._score(predictor, drafter)
        drafter.ensemble = ensemble
        return figures

    def _with_out_of_fold(self, predictor: Predictor, out_of_fold: OutOfFold) -> Predictor:
        logits = out_of_fold.logits
        if out_of_fold.pool_sample:
            scores = predictor.classify(out_of_fold.pool_sample)[0]
            if predictor.drafter.ensemble is not None:
                predictor.drafter.ensemble.fit_scales(scores)
            standardised = (logits - logits.mean(0)) / logits.std(0).clamp_min(1e-4)
            logits = standardised * scores[0].std(0) + scores[0].mean(0)
        ids = (study["study_id"] for study in self.studies)
        return replace(predictor, out_of_fold=dict(zip(ids, logits, strict=True)))

    def _nameable_places(self, predicted: Tensor) -> Tensor:
        """A side is judged on the findings that a report puts on one side."""
        stated = self.attributes[..., 1:3].clone()
        stated[..., 0] *= stated[..., 0] != SIDES.index("bilateral")
        return nameable_places(predicted[..., 1:3], stated)

    def _score(self, predictor: Predictor, drafter: Drafter) -> Scores:
        drafted, diseases = predictor.draft(self.studies), drafter.encoder.config.labels.diseases
        reports = [one.beams[0].report for one in drafted]
        probabilities = torch.stack([one.probabilities for one in drafted])
        drafter.reliability[drafter.variant] = fit_reliability(
            probabilities, drafter.named(reports), self.labels, self.train_labels, diseases
        )
        references = [study["report"] for study in self.studies]
        scores: Scores = {**validation_scores(reports, references, drafter.labeler)}
        scores["auc"] = mean_disease_auc(probabilities, self.labels, len(diseases))
        return {"score": joint_score(scores)} | scores
