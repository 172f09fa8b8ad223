"""Caches the output of the encoder's frozen stages, with and without input noise."""

import json
from pathlib import Path

import numpy as np
import torch

from radscribe.core.arrays import concatenate
from radscribe.core.params.profile import FeatureParams
from radscribe.core.schemas import Row
from radscribe.models.backbones.backbone import Backbone
from radscribe.models.encoder.inputs import Pixels, image_inputs
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime
from radscribe.training.shards import run_in_shards

_SHARD, _BATCH = 256, 16


def write_index(folder: Path, cut: int | None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "features.json").write_text(json.dumps({"cut": cut}))


@torch.inference_mode()
def cache_features(
    folder: Path,
    backbone: Backbone,
    pixels: Pixels,
    studies: list[Row],
    params: FeatureParams,
    seed: int,
    runtime: Runtime,
    scratch: Path,
) -> None:
    copies = {"train": params.labeled_views, "pool": params.pool_views}
    noised = np.sort(
        [row for study in studies for row in study["image_rows"] * copies.get(study["split"], 0)]
    )
    backbone.to(runtime.device).eval()

    def cache(rows: np.ndarray, noise: bool, name: str) -> list[Path]:
        def write(shard: slice, path: Path) -> None:
            parts = []
            for start in range(shard.start, shard.stop, _BATCH):
                places = range(start, min(start + _BATCH, shard.stop))
                rngs = [np.random.default_rng([seed, i]) for i in places] if noise else None
                batch = image_inputs(rows[places, None].tolist(), pixels, rngs)
                images = on_device(batch, runtime.device)["images"]
                with runtime.autocast():
                    features = backbone(images, stop=params.cut)
                parts.append(features.permute(0, 2, 3, 1).clamp(-6e4, 6e4).half().cpu().numpy())
            np.save(path, np.ascontiguousarray(np.concatenate(parts)))

        pattern = scratch / f"{name}.npy"
        return run_in_shards(write, len(rows), _SHARD, pattern, runtime, f"Caching {name} features")

    parts = cache(np.arange(len(pixels.store)), False, "clean") + cache(noised, True, "noised")
    if runtime.is_main_process:
        write_index(folder, params.cut)
        np.save(folder / "noised.npy", noised)
        concatenate(parts, folder / "features.npy")
