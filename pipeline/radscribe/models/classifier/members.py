"""The three kinds of member of a classifier. Each turns a batch of inputs into a `Prediction`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from radscribe.core import manifest
from radscribe.core.arrays import batches
from radscribe.models.classifier.frozen import Frozen, FrozenConfig, pooled
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.inputs import Exam, InputFormat
from radscribe.models.encoder.network import Encoder, EncoderConfig, Prediction
from radscribe.text.targets.findings import LabelSet
from radscribe.training.batches import on_device
from radscribe.training.checkpoint import WEIGHTS, save_weights, snapshot
from radscribe.training.device import Runtime


class PretrainedHeads(Frozen):
    """The pretrained network as it left pretraining, with its outputs in the order of a site's
    `labels`. It reads the frontal image alone, and gives 0 for a label that it does not have."""

    def __init__(self, encoder: Encoder, network_digest: str, labels: LabelSet) -> None:
        super().__init__()
        self.encoder, self.labels = encoder.requires_grad_(False), labels
        self.network_digest, self.digest = network_digest, f"{network_digest}-heads"
        own = encoder.config.labels.names
        self._columns = [own.index(name) if name in own else -1 for name in labels.names]

    @torch.no_grad()
    def infer(self, inputs: dict[str, Tensor]) -> Prediction:
        own, vectors = self.encoder.config.labels, self(inputs)
        ends = [len(own.names), len(own.names) + len(own.diseases) * 3 * 4]
        # A probe on the same network finds its features in `inputs`.
        logits, details, inputs[self.network_digest] = vectors.tensor_split(ends, 1)
        details = F.pad(details.unflatten(1, (-1, 3, 4)), (0, 0, 0, 0, 0, 1))
        diseases = self._columns[: len(self.labels.diseases)]
        return Prediction(F.pad(logits, (0, 1))[:, self._columns], details[:, diseases])

    def _compute(self, pixels: Tensor) -> Tensor:
        grid = self.encoder.eval().backbone.infer(pixels)
        read = self.encoder.read(grid, {"present": grid.new_ones(len(grid), 1, dtype=torch.bool)})
        assert read.details is not None
        return torch.cat([read.logits, read.details.flatten(1), pooled(grid)], 1)


Member = Encoder | PretrainedHeads | Probes


def predict(
    member: Member, exams: Iterable[Exam], inputs: InputFormat, runtime: Runtime
) -> Prediction:
    member.to(runtime.device).eval()
    logits, details = [], []
    for batch in batches(exams, runtime.inference_batch):
        with runtime.autocast():
            part = member.infer(on_device(inputs.clean(batch), runtime.device))
        logits.append(part.logits.cpu())
        details += [] if part.details is None else [part.details.cpu()]
    return Prediction(torch.cat(logits), torch.cat(details) if details else None)


def describe(member: Member) -> dict[str, Any]:
    if isinstance(member, Probes):
        backbones = [asdict(one.config) for one in member.backbones]
        return {"kind": "probes", "backbones": backbones, "labels": member.weight.shape[1]}
    if isinstance(member, PretrainedHeads):
        own = {"kind": "heads", "digest": member.network_digest, "labels": asdict(member.labels)}
        return describe(member.encoder) | own
    return {"kind": "network", "encoder": asdict(member.config)}


def build(described: dict[str, Any], graphs: Path | None = None) -> Member:
    """The member that `describe` described, without its weights."""
    if described["kind"] == "probes":
        configs = TypeAdapter(list[FrozenConfig]).validate_python(described["backbones"])
        return Probes.build(configs, described["labels"], graphs)
    config = TypeAdapter(EncoderConfig).validate_python(described["encoder"])
    encoder = Encoder(config, graphs=graphs)
    if described["kind"] == "network":
        return encoder
    labels = TypeAdapter(LabelSet).validate_python(described["labels"])
    return PretrainedHeads(encoder, described["digest"], labels)


def save_member(folder: Path, member: Member) -> None:
    manifest.write_description(folder / "member.json", describe(member))
    save_weights(snapshot(member), folder / WEIGHTS)


def load_member(folder: Path) -> Any:
    member = build(manifest.read_description(folder / "member.json"))
    member.load_state_dict(load_file(folder / WEIGHTS))
    return member.eval()
