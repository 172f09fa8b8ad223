"""Runs a network's ONNX graph in place of its torch modules.

A stored graph holds the network's structure and none of its weights, so networks of one shape share
it. Drafting from graphs also needs neither timm nor open_clip, which take seconds to import.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

INPUT = "input"
WEIGHT_NAMES, CHANNELS, CHECKSUM = "weights", "channels", "sha256"
"""The keys of a graph's description, which is a JSON file beside it."""


def graph_name(*shape: object) -> str:
    """The file name for a network that is built from these JSON values."""
    return hashlib.sha256(json.dumps(shape, sort_keys=True).encode()).hexdigest()[:16] + ".onnx"


def description(path: Path) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(path.with_suffix(".json").read_bytes())
    return fields


class StoredGraph(nn.Module):
    """The graph in a file. `load_state_dict` gives it the weights of the module it replaces."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def forward(self, batch: Tensor) -> Tensor:
        """Takes one row at a time, so a row's result never depends on its batch."""
        rows = batch.contiguous().numpy()[:, None]
        results = [self._session.run(None, {INPUT: row})[0] for row in rows]
        return torch.from_numpy(np.concatenate(results))

    def _load_from_state_dict(self, state: Any, prefix: str, *_: Any) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        # Several graphs take turns, and one that spins while it waits would slow the next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        names = description(self._path)[WEIGHT_NAMES]
        arrays = [state[prefix + name].contiguous().numpy() for name in names]
        if values := list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays)):
            options.add_external_initializers(names, values)
        graph = self._path.read_bytes()
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
