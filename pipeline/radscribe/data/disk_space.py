"""Refuse a run early when the disk cannot hold it."""

import shutil
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.params import Params

_MODEL_BYTES = 200e6
_PAIR_BYTES = 500
_PROBE_BYTES = 16_000


def needed_bytes(n_images: int, params: Params) -> int:
    """An upper estimate for the image store and its cache, the features, pairs and models."""
    size, features = params.active_profile.images.size, params.active_profile.features
    per_image = float(2 * size**2 + _PAIR_BYTES * params.beam_size * params.max_rounds)
    profile = params.active_profile
    per_image += _PROBE_BYTES * (len(profile.probes) + bool(profile.scorer.probe))
    if features.cut:
        # Channels per unit of stride: 16 in the small ResNets, at most 112 in DenseNet-201.
        small = params.active_profile.encoder.backbone.startswith(("resnet18", "resnet34"))
        channels = features.cut * (16 if small else 112)
        share = params.labeled_fraction
        views = 1 + share * features.labeled_views + (1 - share) * features.pool_views
        per_image += views * 2 * channels * (size / features.cut) ** 2
    return int(
        n_images * per_image
        + _MODEL_BYTES * (params.max_rounds + 4) * (1 + len(profile.encoder.peers))
    )


def require_space(n_images: int, params: Params) -> None:
    needed, free = needed_bytes(n_images, params), shutil.disk_usage(Path.cwd()).free
    if needed > free:
        raise InputError(
            f"a run on {n_images:,} images needs about {needed / 1e9:.1f} GB, and {Path.cwd()} has "
            f"{free / 1e9:.1f} GB free. Make room, or lower "
            f"profiles.{params.profile}.images.size, and set features.cut to null if it is not"
        )
