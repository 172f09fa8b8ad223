"""The teacher's probes: frozen backbones with a ridge probe for the frontal image alone, and
another for the frontal image, the lateral one and the clinical features together."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Self

import numpy as np
import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file
from torch import Tensor, nn

from radscribe.core import manifest
from radscribe.core.schemas import Row
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.inputs import batches
from radscribe.models.ensemble.frozen import FeatureCache, FrozenBackbone, FrozenConfig
from radscribe.models.ensemble.ridge import MAX_STUDIES, RidgeProbe
from radscribe.training.checkpoint import save_weights, snapshot

WEIGHTS = "weights.safetensors"
_CLINICAL_SHARE = 0.1
"""Of what all the images have together."""


class Probes(nn.Module):
    def __init__(self, backbones: list[FrozenBackbone], clinical_width: int, labels: int) -> None:
        super().__init__()
        self.backbones, self.clinical_width, self.labels = backbones, clinical_width, labels
        self.frozen = nn.ModuleList(backbones)
        frontal = sum(one.width for one in backbones)
        lateral = sum(one.width for one in backbones if one.config.lateral)
        self.frontal = RidgeProbe(frontal, labels)
        self.full = RidgeProbe(frontal + lateral + clinical_width, labels)

    def forward(self, pixels: Tensor, clinical: Tensor) -> Tensor:
        """Scores [1, labels] of one study, from its one or two views and its clinical features."""
        frontal = [one(pixels[:1]) for one in self.backbones]
        extras = [
            one(pixels[1:2]) if len(pixels) > 1 else clinical.new_full((1, one.width), torch.nan)
            for one in self.backbones
            if one.config.lateral
        ]
        return self._scores(frontal, [*extras, _unless_empty(clinical)])[:, 1]

    def fit(
        self,
        studies: Sequence[Row],
        hard_labels: Tensor,
        diseases: int,
        features: list[FeatureCache],
        clinical: ClinicalFeatures,
    ) -> dict[str, Tensor]:
        """Returns the scores [2, labels] that each study gets from a fit without its patient."""
        chosen = np.sort(np.random.default_rng(0).permutation(len(studies))[:MAX_STUDIES])
        studies = [studies[row] for row in chosen]
        frontal, extras = self._blocks(studies, features, clinical)
        targets = hard_labels[chosen], diseases, [study["patient_id"] for study in studies]
        images = len(frontal) + len(extras) - 1
        shares = [1.0] * images + [_CLINICAL_SHARE * images]
        self.frontal, alone = RidgeProbe.fit(frontal, shares[: len(frontal)], *targets)
        self.full, with_extras = RidgeProbe.fit(frontal + extras, shares, *targets)
        ids = (study["study_id"] for study in studies)
        return dict(zip(ids, torch.stack([alone, with_extras], 1), strict=True))

    def score(
        self, studies: Sequence[Row], features: list[FeatureCache], clinical: ClinicalFeatures
    ) -> Tensor:
        """[studies, 2, labels]: from the frontal image alone, and from all that a study has."""
        parts = (self._blocks(batch, features, clinical) for batch in batches(studies, 512))
        return torch.cat([self._scores(*part) for part in parts])

    def _scores(self, frontal: list[Tensor], extras: list[Tensor]) -> Tensor:
        alone, lacks_extras = (
            self.frontal(frontal),
            torch.cat([one.float() for one in extras], 1).isnan().all(1),
        )
        full = alone.where(lacks_extras[:, None], self.full(frontal + extras))
        return torch.stack([alone, full], 1)

    def _blocks(
        self, studies: Sequence[Row], features: list[FeatureCache], clinical: ClinicalFeatures
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The frontal image's blocks of features, and those of the further inputs."""
        first, last = ([study["image_rows"][view] for study in studies] for view in (0, -1))
        has_one_view = torch.tensor([[len(study["image_rows"]) == 1] for study in studies])
        frontal = [cache.take(first) for cache in features]
        lateral = [
            cache.take(last).masked_fill(has_one_view, torch.nan)
            for cache, backbone in zip(features, self.backbones, strict=True)
            if backbone.config.lateral
        ]
        vectors = torch.from_numpy(np.stack([clinical.of(study) for study in studies]))
        return frontal, [*lateral, _unless_empty(vectors)]

    def save(self, folder: Path) -> None:
        description = {
            "backbones": [asdict(one.config) for one in self.backbones],
            "clinical_width": self.clinical_width,
            "labels": self.labels,
        }
        manifest.write_description(folder / "probes.json", description)
        save_weights(snapshot(self), folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path, graphs: Path | None = None) -> Self:
        described = manifest.read_description(folder / "probes.json")
        configs = TypeAdapter(list[FrozenConfig]).validate_python(described["backbones"])
        backbones = [FrozenBackbone(config, graphs=graphs) for config in configs]
        probes = cls(backbones, described["clinical_width"], described["labels"])
        probes.load_state_dict(load_file(folder / WEIGHTS))
        return probes.eval()


def _unless_empty(clinical: Tensor) -> Tensor:
    return clinical.where(clinical.any(1, keepdim=True), torch.nan)
