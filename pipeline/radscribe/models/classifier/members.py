"""The three kinds of member of a classifier. Each turns a batch of inputs into a `Prediction`."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file
from torch import Tensor, nn

from radscribe.core import manifest
from radscribe.models.classifier.frozen import FrozenConfig
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.inputs import Exam, InputFormat, batches, first_images
from radscribe.models.encoder.network import Encoder, EncoderConfig, Prediction
from radscribe.training.batches import on_device
from radscribe.training.checkpoint import save_weights, snapshot
from radscribe.training.device import Runtime

WEIGHTS = "weights.safetensors"


class PretrainedHeads(nn.Module):
    """The pretrained network as it left pretraining. It reads the frontal image alone."""

    def __init__(self, encoder: Encoder, digest: str) -> None:
        super().__init__()
        self.encoder, self.digest = encoder.requires_grad_(False), digest

    @torch.no_grad()
    def infer(self, inputs: dict[str, Tensor]) -> Prediction:
        grid = f"{self.digest} grid"
        if grid not in inputs:  # The scorer has the same backbone, and finds its output there.
            inputs[grid] = self.encoder.backbone.infer(first_images(inputs))
        return self.encoder.read(inputs[grid], {"present": inputs["present"][:, :1]})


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
        return {"kind": "heads", "encoder": asdict(member.encoder.config), "digest": member.digest}
    return {"kind": "network", "encoder": asdict(member.config)}


def build(described: dict[str, Any], graphs: Path | None = None) -> Member:
    """The member that `describe` described, without its weights."""
    if described["kind"] == "probes":
        configs = TypeAdapter(list[FrozenConfig]).validate_python(described["backbones"])
        return Probes.build(configs, described["labels"], graphs)
    config = TypeAdapter(EncoderConfig).validate_python(described["encoder"])
    encoder = Encoder(config, graphs=graphs)
    return PretrainedHeads(encoder, described["digest"]) if "digest" in described else encoder


def save_member(folder: Path, member: Member) -> None:
    manifest.write_description(folder / "member.json", describe(member))
    save_weights(snapshot(member), folder / WEIGHTS)


def load_member(folder: Path) -> Any:
    member = build(manifest.read_description(folder / "member.json"))
    member.load_state_dict(load_file(folder / WEIGHTS))
    return member.eval()
