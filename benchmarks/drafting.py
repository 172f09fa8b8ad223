"""Drafting a folder beside a plain torchvision DenseNet-121 at 224 pixels. Both read the files."""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models import densenet121

import radscribe
from radscribe.api.model import BATCH_SIZE
from radscribe.models.encoder.inputs import batches

_IMAGES, _TURNS = 64, 3


def measure(model_folder: Path, images: Path) -> dict[str, float]:
    """Images a second. The two take turns, on new images each time, and keep their best."""
    model = radscribe.load_model(model_folder, "cpu")
    network = densenet121().eval()

    @torch.inference_mode()
    def densenet(files: list[Path]) -> None:
        for batch in batches(files, BATCH_SIZE):
            pixels = np.stack([Image.open(file).convert("L").resize((224, 224)) for file in batch])
            network(torch.from_numpy(pixels)[:, None].expand(-1, 3, -1, -1) / 255)

    runs: dict[str, Callable[[list[Path]], object]] = {
        "radscribe": model.draft_batch,
        "densenet121": densenet,
    }
    rates = dict.fromkeys(runs, 0.0)
    for files in batches(sorted(images.iterdir())[: _IMAGES * _TURNS], _IMAGES):
        for name, run in runs.items():
            start = time.perf_counter()
            run(files)
            rates[name] = max(rates[name], len(files) / (time.perf_counter() - start))
    return rates | {"ratio": rates["radscribe"] / rates["densenet121"]}


if __name__ == "__main__":
    print(json.dumps(measure(*map(Path, sys.argv[1:])), indent=2))
