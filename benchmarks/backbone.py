"""The `cpu` profile's backbone beside ONNX Runtime and OpenVINO, with the same weights.

The peers get a float graph and one that ONNX Runtime's quantiser made, and are timed with one
stream and with one for each core. radscribe's figure is the path that the pool takes. It starts
from 8-bit pixels, and the peers from pixels that are already normalised.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from radscribe.core import params
from radscribe.data.phantom.dataset import make
from radscribe.models.acceleration import models
from radscribe.models.acceleration.export import weights_of
from radscribe.models.acceleration.graph import Graph, open_session
from radscribe.models.acceleration.int8_graph import write_int8_graphs
from radscribe.models.backbones.backbone import Backbone, locate
from radscribe.models.backbones.interface import Extent
from radscribe.training import device
from radscribe.training.batches import resize

IMAGES, _REPEATS = 128, 4
Run = Callable[[], object]


def _onnxruntime(graph: Path, images: Tensor) -> Iterator[tuple[str, Run]]:
    cores = torch.get_num_threads()
    for streams in sorted({1, cores}):
        session = open_session(graph.read_bytes(), cores // streams)
        yield f"{streams} at once", partial(Graph(session, streams), images)


def _openvino(graph: Path, images: Tensor) -> Iterator[tuple[str, Run]]:
    # Without this module, OpenVINO sends no usage data.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    def run(queue: Any) -> None:
        for image in images.split(1):
            queue.start_async([image.numpy()], share_inputs=True)
        queue.wait_all()

    cores = torch.get_num_threads()
    for streams in sorted({1, cores}):
        settings = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": cores}
        compiled = openvino.Core().compile_model(graph, "CPU", settings)
        yield f"{streams} at once", partial(run, openvino.AsyncInferQueue(compiled, 2 * streams))


@torch.no_grad()
def measure() -> dict[str, Any]:
    chosen = params.load()
    profile, runtime = chosen.profiles["cpu"], device.start(chosen.compute)
    config, weights = locate(profile.encoder.backbone, True, "encoder.backbone")
    exact = Backbone(config, Extent(profile.encoder_image_size, profile.encoder.stride), weights)
    drawn = torch.from_numpy(np.stack([make(number).pixels for number in range(IMAGES)]))
    pixels, fast = resize(drawn, profile.encoder_image_size), deepcopy(exact.eval())
    images = exact.normalise(pixels).contiguous()

    def own(backbone: Backbone) -> None:
        with torch.autocast("cpu", enabled=runtime.bfloat16):
            backbone.infer(pixels)

    runs: dict[tuple[str, str], Run] = {("torch", "eager"): partial(own, exact)}
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if runtime.int8:
            models.quantise_backbones(fast, pixels[:20], folder)
        runs["radscribe", "default"] = partial(own, fast)
        structure = models.backbone_graph(exact, folder)
        graphs = {"float": folder / "float.onnx"}
        open_session(
            structure.read_bytes(), 1, weights_of(exact.stages, structure), graphs["float"]
        )
        graphs["int8"] = next(write_int8_graphs(exact.stages, structure, images[:16], folder))
        for name, peer in (("onnxruntime", _onnxruntime), ("openvino", _openvino)):
            for precision, graph in graphs.items():
                runs |= {(name, f"{precision}, {how}"): run for how, run in peer(graph, images)}

    rates: dict[str, dict[str, float]] = {name: {} for name, _ in runs}
    for (name, setting), run in [*runs.items()] * _REPEATS:
        start = time.perf_counter()
        run()
        rate = round(IMAGES / (time.perf_counter() - start), 1)
        rates[name][setting] = max(rate, rates[name].get(setting, 0))
    with FlopCounterMode(display=False) as counter:
        exact(pixels[:1])
    return {
        "images_per_second": {name: max(tried.values()) for name, tried in rates.items()},
        "backbone_settings": rates,
        "backbone_gflop": counter.get_total_flops() / 1e9,
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
