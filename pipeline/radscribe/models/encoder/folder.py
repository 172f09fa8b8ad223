"""The pretrained encoder on disk, and an encoder borrowed from another model folder."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors.torch import load_file

from radscribe.core import manifest
from radscribe.core.errors import InputError
from radscribe.models import migration
from radscribe.models.encoder.network import Encoder, EncoderConfig
from radscribe.training.checkpoint import save_weights, snapshot

WEIGHTS = "weights.safetensors"


def parse_config(fields: Any) -> EncoderConfig:
    return TypeAdapter(EncoderConfig).validate_python(fields)


def _read_config(path: Path) -> EncoderConfig:
    return parse_config(migration.upgrade(manifest.read_description(path))["encoder"])


def save_encoder(folder: Path, encoder: Encoder) -> None:
    manifest.write_description(folder / "encoder.json", {"encoder": asdict(encoder.config)})
    save_weights(snapshot(encoder), folder / WEIGHTS)


def load_encoder(folder: Path) -> Encoder:
    encoder = Encoder(_read_config(folder / "encoder.json"))
    encoder.load_state_dict(load_file(folder / WEIGHTS))
    return encoder.eval()


def borrow(ours: EncoderConfig, model_folder: Path) -> Encoder:
    """An encoder with that model's backbone, and with the rest of its encoder where that fits."""
    theirs = _read_config(model_folder / "model.json")
    wanted, found = ((one.backbone.architecture, one.stride) for one in (ours, theirs))
    if wanted != found:
        raise InputError(
            f"start_from: {model_folder} has a {found[0]} to stride {found[1]}, but this profile's "
            f"encoder is a {wanted[0]} to stride {wanted[1]}. Set encoder.backbone and "
            "encoder.stride to match"
        )
    encoder = Encoder(replace(ours, backbone=theirs.backbone))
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
    return encoder
