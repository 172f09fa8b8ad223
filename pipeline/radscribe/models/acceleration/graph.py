"""Runs a network's ONNX graph in place of its torch modules.

A stored graph holds the network's structure and none of its weights, so networks of one shape share
it. Drafting from graphs also needs neither timm nor open_clip, which take seconds to import.
"""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

INPUT = "input"
WEIGHT_NAMES, CHANNELS = "weights", "channels"
"""The keys of a graph's description, which is a JSON file beside it."""


def graph_name(*shape: object) -> str:
    """The file name for a network that is built from these JSON values."""
    return hashlib.sha256(json.dumps(shape, sort_keys=True).encode()).hexdigest()[:16] + ".onnx"


def description(path: Path) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(path.with_suffix(".json").read_bytes())
    return fields


def open_session(graph: bytes, threads: int, weights: dict[str, Tensor]) -> "InferenceSession":
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Several graphs take turns, and one that spins while it waits would slow the next.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    arrays = {name: one.contiguous().numpy() for name, one in weights.items()}
    values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays.values()))
    if values:
        options.add_external_initializers(list(arrays), values)
    return onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])


class Graph(nn.Module):
    """Takes one row of a batch at a time, so a row's result never depends on its batch."""

    def __init__(self, session: "InferenceSession | None" = None) -> None:
        super().__init__()
        self._session = session

    def forward(self, batch: Tensor, levels: Tensor | None = None) -> Tensor:
        """With `levels` [channels, 256], `batch` holds 8-bit pixels. Each image then gets its
        channels' values just before it is run, while it is in that core's cache."""

        def run(row: np.ndarray) -> np.ndarray:
            if levels is not None:
                row = levels.numpy().take(row, axis=1, mode="clip")
            assert self._session is not None, "the graph's weights have not been loaded"
            result: np.ndarray = self._session.run(None, {INPUT: row[None]})[0]
            return result

        return torch.from_numpy(np.concatenate([run(row) for row in batch.contiguous().numpy()]))


class StoredGraph(Graph):
    """A model folder's graph. `load_state_dict` gives it the weights of the module it replaces."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def _load_from_state_dict(self, state: Any, prefix: str, *_: Any) -> None:
        weights = {name: state[prefix + name] for name in description(self._path)[WEIGHT_NAMES]}
        self._session = open_session(self._path.read_bytes(), torch.get_num_threads(), weights)
