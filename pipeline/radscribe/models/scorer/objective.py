"""MedCLIP's contrastive loss and REMOTE's image-text matching loss."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.models.scorer.medclip import MedClip
from radscribe.training.gather import gather_rows

_SHARPNESS = 8.0
_OWN_REPORT_BONUS = 1.0
_FINDINGS_WEIGHT = 10.0


def contrastive_loss(logits: Tensor, affinity: Tensor) -> Tensor:
    """Cross-entropy both ways between `logits` [images, reports] and soft targets.

    The first reports are the images' own; the others have no image and only serve as candidates.
    """
    own = len(logits)
    to_reports = F.cross_entropy(logits, affinity.softmax(1))
    return (to_reports + F.cross_entropy(logits[:, :own].T, affinity[:, :own].T.softmax(1))) / 2


def affinity(findings: Tensor, same_text: Tensor) -> Tensor:
    """As in MedCLIP, the soft target of an image and a report is the cosine of their `findings`
    [reports, labels]. A report with the `same_text` [images, reports] counts as the image's own."""
    unit = F.normalize(findings)
    return _SHARPNESS * unit[: len(same_text)] @ unit.T + _OWN_REPORT_BONUS * same_text


class ScorerObjective(nn.Module):
    def __init__(self, scorer: MedClip, micro_batch_size: int | None = None) -> None:
        super().__init__()
        self.scorer, self._part_size = scorer, micro_batch_size

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        tower, reports = self.scorer.probe_tower, self.scorer.encode_ids(batch["ids"])
        images = (
            batch["image_vectors"] if tower else self.scorer.encode_studies(batch, self._part_size)
        )
        # Every process compares with the whole batch, whose images' own reports stay first.
        reports, findings, texts = (
            torch.cat([gather_rows(rows[: len(images)]), gather_rows(rows[len(images) :])])
            for rows in (reports, batch["findings"], batch["texts"])
        )
        images = gather_rows(images)
        same_text = texts[: len(images), None] == texts
        matching = {"matching": self._matching_loss(images, reports, same_text)}
        if tower:
            errors = (reports - tower.text_targets(findings)).square().sum(1)
            return {"findings": _FINDINGS_WEIGHT * errors.mean()} | matching
        logits = self.scorer.clip.logit_scale.exp().clamp_max(100) * images @ reports.T
        targets = affinity(findings, same_text)
        return {"contrastive": contrastive_loss(logits.float(), targets)} | matching

    def _matching_loss(self, images: Tensor, reports: Tensor, same_text: Tensor) -> Tensor:
        """REMOTE, eq. 3: each image with its own report, and with a random different one."""
        other = (~same_text + 1e-9).multinomial(1)[:, 0]
        matched = self.scorer.match_logits(images, reports[: len(images)]).log_softmax(1)[:, 1]
        mismatched = self.scorer.match_logits(images, reports[other]).log_softmax(1)[:, 0]
        return -(matched + mismatched * (~same_text).any(1)).mean() / 2
