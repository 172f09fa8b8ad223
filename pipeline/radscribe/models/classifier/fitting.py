"""Makes a classifier of trained members, from studies that none of them trained on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch import Tensor

from radscribe.core import schemas
from radscribe.core.arrays import RowFile
from radscribe.core.schemas import Row
from radscribe.models.calibration.auc import auc
from radscribe.models.calibration.fitting import Outcomes, calibrate
from radscribe.models.classifier.classifier import Classifier
from radscribe.models.classifier.members import Member, predict
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.inputs import InputFormat, stored_exams
from radscribe.models.encoder.network import Encoder, Prediction
from radscribe.training.device import Runtime


@dataclass(frozen=True, eq=False)
class Sample:
    studies: Sequence[Row]
    store: RowFile
    labels: Tensor
    attributes: Tensor


@dataclass(frozen=True)
class OutOfFold:
    """Under cross-validation: scores by study id, from fits without that study's patient."""

    network: dict[str, Tensor]
    probes: dict[str, Tensor]
    unseen: Sample
    """Studies that no member has a report of, which show the scale of a network's logits."""


def write_scores(path: Path, scores: dict[str, Tensor]) -> None:
    rows = ({"study_id": study, "scores": own.tolist()} for study, own in scores.items())
    schemas.write(path, rows, schemas.OUT_OF_FOLD)


def read_scores(path: Path) -> dict[str, Tensor]:
    return {row["study_id"]: torch.tensor(row["scores"]) for row in schemas.read(path)}


@dataclass(frozen=True)
class HeldOut:
    """Each member is run once on each sample, so make a new one when weights have changed."""

    validation: Sample
    public: Sample | None
    """Films that were held out of pretraining."""
    train_labels: Tensor
    is_public: Tensor
    """[labels]: those that pretraining had cases of."""
    out_of_fold: OutOfFold | None
    inputs: InputFormat
    runtime: Runtime
    _known: dict[tuple[Member, Sample], Prediction] = field(default_factory=dict, init=False)

    def fit(self, network: Encoder, others: Sequence[Member], pool: int = 0) -> Classifier:
        """`pool` counts the unreported studies that `network` learned from. Their targets held
        what the pretrained heads know, so their cases lower the heads' share too."""
        classifier = Classifier(network, others)
        members = classifier.ensemble.members
        scores = torch.stack([self._on_validation(member).logits for member in members])
        cases = self.train_labels.mean(0) * (len(self.train_labels) + pool)
        classifier.ensemble.fit(scores, cases, self.is_public)
        site = Outcomes(
            self.on_validation(classifier), self.validation.labels, self.validation.attributes
        )
        public = None
        if self.public:
            prediction = classifier.ensemble([self._predict(one, self.public) for one in members])
            public = Outcomes(prediction, self.public.labels, self.public.attributes)
        calibrate(
            classifier.calibration,
            site,
            public,
            self.train_labels,
            self.is_public,
            bool(self.out_of_fold),
        )
        return classifier

    def on_validation(self, classifier: Classifier) -> Prediction:
        prediction: Prediction = classifier.ensemble(
            [self._on_validation(member) for member in classifier.ensemble.members]
        )
        return prediction

    def label_aucs(self, network: Encoder) -> list[Row]:
        """The network's own AUC for each label, as in Zhou et al.'s tables 2 and 3."""
        logits, labels = self._on_validation(network).logits, network.config.labels
        aucs = map(auc, logits.T, self.validation.labels.T)
        return [
            {
                "split": "validation",
                "kind": "pattern" if name in labels.others[1:] else "disease",
                "label": name,
                "cases": int(cases),
                "auc": value and round(value, 4),
            }
            for name, value, cases in zip(
                labels.names, aucs, self.validation.labels.sum(0), strict=True
            )
        ]

    def _on_validation(self, member: Member) -> Prediction:
        own = self._predict(member, self.validation)
        if self.out_of_fold and isinstance(member, Probes):
            return Prediction(_by_study(self.out_of_fold.probes, self.validation.studies), None)
        if self.out_of_fold and isinstance(member, Encoder):
            # Only the supervised network has folds. They stand for every network, on its scale.
            logits = _by_study(self.out_of_fold.network, self.validation.studies)
            standardised = (logits - logits.mean(0)) / logits.std(0, correction=0).clamp_min(1e-4)
            unseen = self._predict(member, self.out_of_fold.unseen).logits
            rescaled = standardised * unseen.std(0, correction=0) + unseen.mean(0)
            return Prediction(rescaled, own.details)
        return own

    def _predict(self, member: Member, sample: Sample) -> Prediction:
        if (member, sample) not in self._known:
            exams = stored_exams(sample.studies, sample.store)
            self._known[member, sample] = predict(member, exams, self.inputs, self.runtime)
        return self._known[member, sample]


def _by_study(scores: dict[str, Tensor], studies: Iterable[Row]) -> Tensor:
    return torch.stack([scores[study["study_id"]] for study in studies])
