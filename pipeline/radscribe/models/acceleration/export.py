"""Exports a torch module as an ONNX graph without weights."""

import json
import logging
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from radscribe.core.files import whole_file
from radscribe.models.acceleration.graph import (
    CHANNELS,
    INPUT,
    WEIGHT_NAMES,
    description,
    graph_name,
)
from radscribe.training.checkpoint import snapshot

_CACHE_VERSION = 1
_BUILDERS = ("torch", "timm", "transformers", "open_clip_torch")


class ExportError(Exception):
    """The module does something that a graph cannot."""


def export(module: nn.Module, example: Tensor, name: str, cache: Path) -> Path:
    """The graph's file, for inputs of `example`'s shape. Exporting takes seconds, so it is kept in
    `cache`."""
    builders = graph_name(_CACHE_VERSION, *map(version, _BUILDERS)).removesuffix(".onnx")
    path = cache / "graphs" / builders / name
    if path.exists():
        return path
    module.eval()
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            # Unoptimised, the graph keeps each weight as it is and under its own name.
            program = torch.onnx.export(
                module, (example,), input_names=[INPUT], optimize=False, verbose=False
            )
            channels = module(example).shape[1]
    except torch.onnx.OnnxExporterError as error:
        raise ExportError(str(error.__cause__ or error).partition("\n")[0]) from None
    assert program is not None
    model = program.model_proto
    names = _take_out_weights(model, set(module.state_dict()))
    with whole_file(path.with_suffix(".json")) as partial:
        partial.write_text(json.dumps({WEIGHT_NAMES: names, CHANNELS: channels}))
    with whole_file(path) as partial:
        partial.write_bytes(model.SerializeToString())
    return path


def _take_out_weights(model: Any, saved: set[str]) -> list[str]:
    """Also removes the exporter's notes, which hold the paths of this machine."""
    graph = model.graph
    used = {name for node in graph.node for name in node.input}
    taken = saved & used
    for weight in graph.initializer:
        if weight.name in taken:
            weight.data_location = weight.EXTERNAL
            weight.ClearField("raw_data")
            weight.external_data.add(key="location", value="weights")
    graph.ClearField("value_info")
    inner = [node for function in model.functions for node in function.node]
    parts = [*graph.node, *inner, *graph.input, *graph.output, *graph.initializer]
    for part in (model, graph, *model.functions, *parts):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    return sorted(taken)


def weights_of(module: nn.Module, path: Path) -> dict[str, Tensor]:
    """The weights that the graph in `path` lacks."""
    state = snapshot(module)
    return {name: state[name] for name in description(path)[WEIGHT_NAMES]}
