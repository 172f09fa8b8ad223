"""Calibrates a classifier, and measures what it may say, on studies that it did not train on."""

from dataclasses import dataclass

import torch
from torch import Tensor

from radscribe.models.classifier import reliability
from radscribe.models.classifier.classifier import Classifier
from radscribe.models.classifier.reliability import Reliability, Scored
from radscribe.models.encoder.network import Prediction


@dataclass(frozen=True)
class Outcomes:
    """A classifier's uncalibrated prediction for some studies, beside the truth."""

    prediction: Prediction
    labels: Tensor
    attributes: Tensor


def calibrate(
    classifier: Classifier,
    site: Outcomes,
    public: Outcomes | None,
    train_labels: Tensor,
    seen_in_pretraining: Tensor,
    cross_validated: bool,
) -> None:
    """`site` is the validation split, and `public` the films held out of pretraining."""
    calibration = classifier.calibration
    calibration.fit(site.prediction.logits, site.labels, train_labels, seen_in_pretraining)
    # Under cross-validation the network has learned validation's sides.
    placed = [] if cross_validated else [site]
    public_probabilities = public_labels = torch.empty(0, len(seen_in_pretraining))
    if public:
        public_probabilities, public_labels = calibration(public.prediction.logits), public.labels
        placed.append(public)
    if details := [one.prediction.details for one in placed if one.prediction.details is not None]:
        attributes = torch.cat([one.attributes for one in placed])
        calibration.place_thresholds = reliability.place_thresholds(torch.cat(details), attributes)
    decisions = classifier.decide(site.prediction)
    not_assessed, cases = {}, {}
    for d, disease in enumerate(classifier.labels.diseases):
        here = Scored.of(decisions.probabilities[:, d], site.labels[:, d])
        there = Scored.of(public_probabilities[:, d], public_labels[:, d])
        cases[disease] = {"site_cases": len(here.cases), "public_cases": len(there.cases)}
        trained = int(train_labels[:, d].sum()), bool(seen_in_pretraining[d])
        if why := reliability.why_not_assessed(here, there, *trained):
            not_assessed[disease] = why
        else:
            calibration.rule_out[d] = reliability.rule_out_below(here, there)
    is_assessed = torch.tensor([disease not in not_assessed for disease in cases])
    stated = (decisions.margins[:, : len(cases)] > 0) & is_assessed
    confidence = reliability.fit_confidence(decisions.probabilities, stated, site.labels)
    classifier.reliability = Reliability(confidence, not_assessed, cases)
