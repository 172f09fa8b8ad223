"""A training's state in one safetensors file, replaced atomically."""

import hashlib
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, float64, nn, tensor
from torch.optim import Optimizer

from radscribe.core.errors import OutputError
from radscribe.core.files import atomic_write
from radscribe.core.progress import warn


@dataclass
class TrainingState:
    step: int = 0
    best_score: float = -math.inf
    best_weights: dict[str, Tensor] = field(default_factory=dict)


WEIGHTS = "weights.safetensors"


def backbone_digest(settings: object, weights: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True).encode())
    for name in sorted(weights):
        digest.update(weights[name].numpy().tobytes())
    return digest.hexdigest()[:32]


def snapshot(model: nn.Module) -> dict[str, Tensor]:
    return {
        name: value.to("cpu", copy=True).contiguous() for name, value in model.state_dict().items()
    }


def save_weights(tensors: dict[str, Tensor], path: Path) -> None:
    with atomic_write(path) as partial:
        try:
            save_file(tensors, partial)
        except SafetensorError as error:
            raise OutputError(path, str(error)) from None


def save(path: Path, model: nn.Module, optimizer: Optimizer, progress: TrainingState) -> None:
    tensors = {"progress/at": tensor([progress.step, progress.best_score], dtype=float64)}
    tensors |= {f"model/{name}": value for name, value in snapshot(model).items()}
    tensors |= {f"best/{name}": value for name, value in progress.best_weights.items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value.cpu().contiguous() for name, value in state.items()}
    save_weights(tensors | {_checksum(tensors): tensor(0)}, path)


def _checksum(tensors: dict[str, Tensor]) -> str:
    """It is stored as a name, since safetensors does not notice damaged values."""
    return f"checksum/{backbone_digest(sorted(tensors), tensors)}"


def _read(path: Path) -> dict[str, Tensor]:
    with suppress(SafetensorError):
        stored = load_file(path)
        tensors = {key: value for key, value in stored.items() if not key.startswith("checksum/")}
        if _checksum(tensors) in stored:
            return tensors
    warn(f"{path} is damaged, so this training starts again")
    return {}


def restore(path: Path, model: nn.Module, optimizer: Optimizer) -> TrainingState:
    """The state at step 0, if there is no sound checkpoint."""
    if not (path.exists() and (tensors := _read(path))):
        return TrainingState()
    parts: dict[str, dict[str, Tensor]] = {}
    for key, value in tensors.items():
        part, name = key.split("/", 1)
        parts.setdefault(part, {})[name] = value
    model.load_state_dict(parts["model"])
    saved = optimizer.state_dict()
    saved["state"] = {int(part): state for part, state in parts.items() if part.isdigit()}
    optimizer.load_state_dict(saved)
    # The fused optimizer walks a weight and its moments in memory order, so they must share it.
    for weight, state in optimizer.state.items():
        for name, value in state.items():
            if value.dim():
                state[name] = weight.detach().clone().copy_(value)
    step, best_score = parts["progress"]["at"].tolist()
    return TrainingState(int(step), best_score, parts.get("best", {}))
