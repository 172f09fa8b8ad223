"""The pretrained encoder on disk, and an encoder borrowed from another model folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors.torch import load_file, save_file

from radscribe.core import manifest
from radscribe.core.errors import InputError
from radscribe.models.encoder.network import Encoder, EncoderConfig
from radscribe.training.checkpoint import snapshot

WEIGHTS = "weights.safetensors"


def parse_config(fields: Any) -> EncoderConfig:
    return TypeAdapter(EncoderConfig).validate_python(fields)


def save_encoder(folder: Path, encoder: Encoder) -> None:
    manifest.write_description(folder / "encoder.json", {"encoder": asdict(encoder.config)})
    save_file(snapshot(encoder), folder / WEIGHTS)


def load_encoder(folder: Path) -> Encoder:
    encoder = Encoder(parse_config(manifest.read_description(folder / "encoder.json")["encoder"]))
    encoder.load_state_dict(load_file(folder / WEIGHTS))
    return encoder.eval()


def borrow(encoder: Encoder, model_folder: Path) -> None:
    """Start from that model's backbone, and from the rest of its encoder where it is the same."""
    theirs = parse_config(manifest.read_description(model_folder / "model.json")["encoder"])
    ours = encoder.config
    if (theirs.architecture, theirs.stride) != (ours.architecture, ours.stride):
        raise InputError(
            f"start_from.encoder: {model_folder} has a {theirs.architecture} to stride "
            f"{theirs.stride}, but this profile's encoder is a {ours.architecture} "
            f"to stride {ours.stride}"
        )
    own = encoder.state_dict()
    weights = {k.removeprefix("encoder."): v for k, v in load_file(model_folder / WEIGHTS).items()}
    same_head = (theirs.width, theirs.labels) == (ours.width, ours.labels)
    fitting = {
        name: value
        for name, value in weights.items()
        if name in own
        and value.shape == own[name].shape
        and (same_head or name.startswith("backbone."))
    }
    encoder.load_state_dict(fitting, strict=False)
