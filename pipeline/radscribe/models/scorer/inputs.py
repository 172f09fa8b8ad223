"""A batch of studies as the scorer's image input."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

from radscribe.core.schemas import Row
from radscribe.models.encoder.inputs import (
    Pixels,
    Rngs,
    batches,
    image_inputs,
    rows_read,
)
from radscribe.models.ensemble.frozen import FeatureCache
from radscribe.models.scorer.medclip import MedClip
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime


class ScorerImages:
    """Pixels, or the probe's scores for a scorer whose image tower is a probe."""

    def __init__(self, scorer: MedClip, pixels: Pixels, cache: Path, runtime: Runtime) -> None:
        self._scorer, self._pixels, self._runtime = scorer, pixels, runtime
        tower = scorer.probe_tower
        self._features = tower and FeatureCache(tower.backbone, pixels.store, cache, runtime)
        self._scores: dict[str, Tensor] = {}

    def fit_probe(self, train: Sequence[Row], hard_labels: Tensor, diseases: int) -> None:
        if self._scorer.probe_tower and self._features:
            self.prepare(train)
            self._scores = self._scorer.probe_tower.fit(
                train, hard_labels, diseases, self._features
            )
            rest = [study for study in train if study["study_id"] not in self._scores]
            for batch in batches(rest, self._runtime.inference_batch):
                ids = (study["study_id"] for study in batch)
                self._scores |= zip(ids, self.inputs(batch)["tower_scores"], strict=True)

    def prepare(self, studies: Sequence[Row]) -> None:
        """Every process must call this for the studies that any of them will read."""
        if self._features:
            self._features.fill([study["image_rows"][0] for study in studies])

    def inputs(self, studies: Sequence[Row], noise: Rngs | None = None) -> dict[str, Tensor]:
        if not (self._scorer.probe_tower and self._features):
            rows = [rows_read(study, self._pixels) for study in studies]
            return image_inputs(rows, self._pixels, noise)
        if all(study["study_id"] in self._scores for study in studies):
            return {"tower_scores": torch.stack([self._scores[s["study_id"]] for s in studies])}
        return {"tower_scores": self._scorer.probe_tower.score(studies, self._features)}

    @torch.no_grad()
    def encode(self, studies: Sequence[Row]) -> Tensor:
        """[studies, width] at unit length."""
        scorer, runtime = self._scorer.eval(), self._runtime
        with runtime.autocast():
            inputs = (self.inputs(batch) for batch in batches(studies, runtime.inference_batch))
            return torch.cat([scorer.encode_studies(on_device(i, runtime.device)) for i in inputs])
