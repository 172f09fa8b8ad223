"""Refuse a run early when the disk cannot hold it."""

import shutil
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.params import Params

_MODEL_BYTES = 200e6
_PAIR_BYTES = 500
_FEATURE_BYTES = 48_000


def require_space(n_images: int, params: Params) -> None:
    """It takes an upper estimate for the image store, its cache, features, pairs and models."""
    pairs = _PAIR_BYTES * params.beam_size * params.max_rounds
    per_image = 2 * params.active_profile.images.size**2 + pairs + _FEATURE_BYTES
    needed = n_images * per_image + _MODEL_BYTES * (params.max_rounds + 4)
    free = shutil.disk_usage(Path.cwd()).free
    if needed > free:
        raise InputError(
            f"a run on {n_images:,} images needs about {needed / 1e9:.1f} GB, and {Path.cwd()} has "
            f"{free / 1e9:.1f} GB free. Make room, or lower "
            f"profiles.{params.profile}.images.size"
        )
