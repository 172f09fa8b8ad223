"""A linear probe on the features that frozen backbones give a study's frontal image."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from radscribe.core.arrays import RowFile, batches
from radscribe.core.progress import track
from radscribe.core.schemas import Row
from radscribe.data.splits.cross_validation import folds
from radscribe.models.classifier.frozen import FrozenBackbone, FrozenConfig
from radscribe.models.classifier.ridge import Sums, shared_targets
from radscribe.models.encoder.network import Prediction
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime

_BATCH = 256


class Probes(nn.Module):
    mean: Tensor
    weight: Tensor

    def __init__(self, backbones: list[FrozenBackbone], labels: int) -> None:
        super().__init__()
        self.backbones, self.frozen = backbones, nn.ModuleList(backbones)
        self.register_buffer("mean", torch.zeros(sum(one.width for one in backbones)))
        self.register_buffer("weight", torch.zeros(len(self.mean), labels))

    @classmethod
    def build(cls, configs: list[FrozenConfig], labels: int, graphs: Path | None) -> "Probes":
        return cls([FrozenBackbone(config, graphs=graphs) for config in configs], labels)

    @torch.no_grad()
    def infer(self, inputs: dict[str, Tensor]) -> Prediction:
        """Its scores rank studies, but are on no scale."""
        features = self._features(inputs)
        with torch.autocast(self.mean.device.type, enabled=False):
            return Prediction((features - self.mean) @ self.weight, None)

    def cache_features(self, studies: Sequence[Row], store: RowFile, runtime: Runtime) -> None:
        """Processes share the work."""
        parts = [*batches(studies[runtime.rank :: runtime.processes], runtime.inference_batch)]
        for part in track(parts, "Running frozen backbones"):
            next(self._stored_features(part, store, runtime))
        runtime.wait_for_all()

    def fit(
        self,
        studies: Sequence[Row],
        labels: Tensor,
        diseases: int,
        store: RowFile,
        runtime: Runtime,
        out_of_fold: bool = False,
    ) -> dict[str, Tensor]:
        """With `out_of_fold`, returns the scores that each study gets from a fit without its
        patient. The `weight` that the probe has beforehand is the mean of the ridge's prior."""
        targets, prior = shared_targets(labels, diseases), self.weight.cpu().clone()
        blocks = [one.width for one in self.backbones]
        parts = self._stored_features(studies, store, runtime)
        mean = sum((part.sum(0) for part in parts), torch.zeros(len(prior))) / len(studies)

        def centred(rows: list[int]) -> Iterator[tuple[Tensor, Tensor]]:
            parts = self._stored_features([studies[row] for row in rows], store, runtime)
            for features, wanted in zip(parts, targets[rows].split(_BATCH), strict=True):
                yield features - mean, wanted - (features - mean) @ prior

        total = Sums.of(centred([*range(len(studies))]), *prior.shape)
        self.mean.copy_(mean)
        self.weight.copy_(prior + total.solve(blocks, len(studies)))
        scores: dict[str, Tensor] = {}
        for patients in folds(studies) if out_of_fold else ():
            rows = [row for row, study in enumerate(studies) if study["patient_id"] in patients]
            others = total - Sums.of(centred(rows), *prior.shape)
            weight = prior + others.solve(blocks, max(1, len(studies) - len(rows)))
            held_out = torch.cat([features @ weight for features, _ in centred(rows)])
            scores.update(zip((studies[row]["study_id"] for row in rows), held_out, strict=True))
        return scores

    def _features(self, inputs: dict[str, Tensor]) -> Tensor:
        return torch.cat([backbone(inputs) for backbone in self.backbones], 1)

    def _stored_features(
        self, studies: Sequence[Row], store: RowFile, runtime: Runtime
    ) -> Iterator[Tensor]:
        self.to(runtime.device)
        for batch in batches(studies, _BATCH):
            inputs = {
                "images": torch.from_numpy(store.take(one["image_rows"][0] for one in batch)),
                "present": torch.ones(len(batch), 1, dtype=torch.bool),
            }
            with torch.no_grad(), runtime.autocast():
                features = self._features(on_device(inputs, runtime.device))
            yield features.cpu()
