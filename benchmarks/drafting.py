"""Drafting a folder beside a plain torchvision DenseNet-121 at 224 pixels. Both read the files."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torchvision.models import densenet121

import radscribe
from radscribe.core.arrays import batches

_IMAGES, _TURNS = 64, 3
_PEER_BATCHES = (1, 4)


def measure(model_folder: Path, images: Path) -> dict[str, float]:
    """Images a second. The two take turns, on new images each time, and keep their best."""
    model = radscribe.load_model(model_folder, "cpu")
    network = densenet121().eval()

    @torch.inference_mode()
    def densenet(size: int, files: list[Path]) -> None:
        for batch in batches(files, size):
            images = (Image.open(file).convert("L").resize((224, 224)) for file in batch)
            pixels = np.stack([np.asarray(image) for image in images])
            network(torch.from_numpy(pixels)[:, None].expand(-1, 3, -1, -1) / 255)

    runs: list[tuple[str, Callable[[list[Path]], object]]] = [("radscribe", model.draft_batch)]
    runs += [("densenet121", partial(densenet, size)) for size in _PEER_BATCHES]
    rates = {name: 0.0 for name, _ in runs}
    for files in batches(sorted(images.iterdir())[: _IMAGES * _TURNS], _IMAGES):
        for name, run in runs:
            start = time.perf_counter()
            run(files)
            rates[name] = max(rates[name], len(files) / (time.perf_counter() - start))
    return rates | {"ratio": rates["radscribe"] / rates["densenet121"]}


if __name__ == "__main__":
    print(json.dumps(measure(*map(Path, sys.argv[1:])), indent=2))
