"""A model's drafts for the test split, with what the evaluation's baselines need."""

import torch
from torch.nn import functional as F

from radscribe.core.schemas import Row
from radscribe.models.inference import Predictor
from radscribe.models.scorer.medclip import MedClip

_CHUNK = 256


def predict(
    predictor: Predictor,
    test: list[Row],
    train: list[Row],
    scorer: MedClip,
    scorer_images: torch.Tensor,
) -> list[Row]:
    """Rows of `schemas.TEST_PREDICTIONS` without `model`. No reference report is read."""
    drafts = predictor.draft(test)
    reports = [drafted.beams[0].report for drafted in drafts]
    scores = scorer.judge(scorer_images, scorer.encode_reports(reports))["medclip_score"]
    nearest = [None] * len(test)
    if train:
        known = F.normalize(predictor.embed(train))
        pooled = torch.stack([drafted.pooled for drafted in drafts])
        rows = torch.cat([(part @ known.T).argmax(1) for part in pooled.split(_CHUNK)])
        nearest = [train[row]["study_id"] for row in rows.tolist()]
    names = predictor.drafter.encoder.config.labels.names
    return [
        {
            "study_id": study["study_id"],
            "report": report,
            "medclip_score": score,
            "predicted_findings": drafted.findings,
            "probabilities": list(zip(names, drafted.probabilities.tolist(), strict=True)),
            "attention": drafted.focus.flatten().tolist(),
            "confidence": predictor.drafter.confidence(drafted),
            "nearest_study_id": neighbour,
        }
        for study, drafted, report, score, neighbour in zip(
            test, drafts, reports, scores, nearest, strict=True
        )
    ]
