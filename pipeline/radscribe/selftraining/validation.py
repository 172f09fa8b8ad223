"""Scores a calibrated model on validation. It changes nothing in the model."""

import torch

from radscribe.core.arrays import batches
from radscribe.evaluation.metrics.validation import validation_scores
from radscribe.models.calibration.auc import mean_disease_auc
from radscribe.models.classifier.fitting import HeldOut
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import stored_exams
from radscribe.selftraining.rounds import Scores, joint_score
from radscribe.text.targets.sentences import whole_report
from radscribe.training.batches import on_device


def score(drafter: Drafter, held_out: HeldOut, batch_size: int) -> Scores:
    """The findings are those that `held_out` has, so under cross-validation out-of-fold ones."""
    validation, runtime, classifier = held_out.validation, held_out.runtime, drafter.classifier
    prediction = held_out.on_validation(classifier)
    drafter.to(runtime.device).eval()
    reports, probabilities = [], []
    for rows in batches(range(len(validation.studies)), batch_size):
        exams = stored_exams((validation.studies[row] for row in rows), validation.store)
        inputs = on_device(drafter.inputs.clean([*exams]), runtime.device)
        decisions = classifier.decide(prediction.take(rows, runtime.device))
        with runtime.autocast():
            written = drafter.write(classifier.network.infer(inputs), decisions, inputs["clinical"])
        reports += [beams[0].report for beams in written]
        probabilities.append(decisions.probabilities.cpu())
    references = [study["report"] for study in validation.studies]
    whole, labeler = list(map(whole_report, validation.studies)), drafter.generator.reader.labeler
    scores: Scores = {**validation_scores(reports, references, labeler, whole)}
    diseases = len(classifier.labels.diseases)
    scores["auc"] = mean_disease_auc(torch.cat(probabilities), validation.labels, diseases)
    return {"score": joint_score(scores)} | scores
