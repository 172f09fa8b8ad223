"""An encoder before it trains, which may start from the weights of another."""

from dataclasses import replace
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.models.encoder.network import Encoder, EncoderConfig
from radscribe.training.noise import set_model_noise

_DROPOUT = 0.1
# The weights with an entry for each label or disease, and the axis on which those lie.
_LABEL_AXES = {"classify": 0, "evidence.score": 0, "evidence.sharpness": 1, "evidence.usual": 1}


def new_encoder(
    config: EncoderConfig, start: Encoder | Path | None, frozen_stride: int, stochastic_depth: float
) -> Encoder:
    """`start` is a trained encoder, or the folder of the backbone's pretrained weights."""
    if isinstance(start, Encoder):
        encoder = from_checkpoint(config, start)
    else:
        encoder = Encoder(config, start)
    encoder.backbone.freeze(frozen_stride)
    set_model_noise(encoder, _DROPOUT, stochastic_depth)
    return encoder


def from_checkpoint(config: EncoderConfig, checkpoint: Encoder) -> Encoder:
    """An encoder with the checkpoint's backbone. If their widths agree it gets the other layers
    too, and the heads of the labels that both have."""
    theirs = checkpoint.config
    wanted, found = ((one.backbone.architecture, one.stride) for one in (config, theirs))
    if wanted != found:
        raise InputError(
            f"start_from names a {found[0]} to stride {found[1]}, but this profile's encoder is a "
            f"{wanted[0]} to stride {wanted[1]}. Set encoder.backbone and encoder.stride to match"
        )
    encoder = Encoder(replace(config, backbone=theirs.backbone))
    own = encoder.state_dict()
    for name, weight in checkpoint.state_dict().items():
        if name not in own or not (theirs.width == config.width or name.startswith("backbone.")):
            continue
        axis = _LABEL_AXES.get(name.removesuffix(".weight").removesuffix(".bias"))
        if axis is None:
            if weight.shape == own[name].shape:
                own[name].copy_(weight)
            continue
        ours, rows = own[name].movedim(axis, 0), weight.movedim(axis, 0)
        if name == "classify.weight":  # Its further columns are for clinical features.
            ours, rows = ours[:, : config.width], rows[:, : config.width]
        for label, row in zip(theirs.labels.names, rows, strict=False):
            if label in config.labels.names:
                ours[config.labels.names.index(label)] = row
    return encoder
