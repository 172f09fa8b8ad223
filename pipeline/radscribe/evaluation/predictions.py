"""A model's drafts for the test split. No reference report is read."""

from collections.abc import Iterator

import torch
from torch.nn import functional as F

from radscribe.core.arrays import RowFile, batches
from radscribe.core.schemas import Row
from radscribe.models.encoder.inputs import stored_exams
from radscribe.models.inference import Predictor
from radscribe.training.batches import on_device


def predict(predictor: Predictor, test: list[Row], store: RowFile) -> Iterator[Row]:
    """Rows of `schemas.TEST_PREDICTIONS` without `model` and `nearest_study_id`."""
    classifier, scorer = predictor.drafter.classifier, predictor.scorer
    for studies in batches(test, predictor.batch_size):
        drafts = [*predictor.draft(stored_exams(studies, store))]
        reports = [drafted.beams[0].report for drafted in drafts]
        assert scorer
        scores = scorer.score([drafted.image_vector for drafted in drafts], reports)
        for study, drafted, report, score in zip(studies, drafts, reports, scores, strict=True):
            chances = drafted.probabilities
            yield {
                "study_id": study["study_id"],
                "report": report,
                "strict_report": predictor.strict_report(drafted),
                "ruled_out": drafted.ruled_out,
                "medclip_score": score,
                "predicted_findings": drafted.found,
                "probabilities": list(zip(classifier.labels.names, chances.tolist(), strict=True)),
                "attention": drafted.focus.flatten().tolist(),
                "confidence": classifier.confidence(chances, drafted.stated),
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
