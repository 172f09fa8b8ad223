"""A model's drafts for the test split. No reference report is read."""

from collections.abc import Iterator
from dataclasses import asdict, replace

import torch
from torch.nn import functional as F

from radscribe.core.arrays import RowFile, batches
from radscribe.core.schemas import Row
from radscribe.models.encoder.inputs import stored_exams
from radscribe.models.inference import Predictor
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime


def predict(predictor: Predictor, test: list[Row], store: RowFile) -> Iterator[Row]:
    """Rows of `schemas.TEST_PREDICTIONS` without `model` and `nearest_study_id`.

    They are drafted in float32, as `radscribe draft` does, whatever precision training used.
    """
    predictor = replace(predictor, runtime=Runtime(predictor.runtime.device))
    drafter, scorer = predictor.drafter, predictor.scorer
    assert scorer
    for studies in batches(test, predictor.batch_size):
        drafts = [*predictor.draft(stored_exams(studies, store))]
        reports = [drafted.beams[0].report for drafted in drafts]
        scores = scorer.score([drafted.image_vector for drafted in drafts], reports)
        for study, drafted, report, score in zip(studies, drafts, reports, scores, strict=True):
            default, names = predictor.default_draft(drafted), drafter.classifier.labels.names
            yield {
                "study_id": study["study_id"],
                "report": report,
                "strict_report": default.report,
                "impression": default.impression,
                "sentences": list(map(asdict, default.sentences)),
                "stated": list(default.findings),
                "check": list(default.check.items()),
                "ruled_out": default.ruled_out,
                "priority": default.priority,
                "read": list(predictor.views_read(study["views"]).items()),
                "medclip_score": score,
                "predicted_findings": drafted.found,
                "probabilities": list(zip(names, drafted.probabilities.tolist(), strict=True)),
                "attention": drafted.focus.flatten().tolist(),
                "confidence": default.confidence,
            }


def nearest_studies(
    predictor: Predictor, test: list[Row], train: list[Row], store: RowFile
) -> list[str]:
    """For the retrieval baseline: the training study whose image is most like each test study's."""
    drafter, runtime = predictor.drafter, predictor.runtime

    def features(studies: list[Row]) -> Iterator[torch.Tensor]:
        for exams in batches(stored_exams(studies, store), runtime.inference_batch):
            inputs = on_device(drafter.inputs.clean(exams), runtime.device)
            yield F.normalize(drafter.classifier.network.infer(inputs).pooled.float())

    known = torch.cat([*features(train)])
    rows = torch.cat([(part @ known.T).argmax(1) for part in features(test)])
    return [train[row]["study_id"] for row in rows.tolist()]
