"""Refuse a run early when the disk cannot hold it."""

import shutil
from pathlib import Path

from radscribe.core.errors import InputError
from radscribe.core.params import Params

_MODELS_BYTES = 1e9
_PAIRS_BYTES = 5_000
_FEATURE_BYTES = 48_000


def require_space(n_images: int, params: Params) -> None:
    """It takes an upper estimate for the image store, its cache, features, pairs and models."""
    per_image = 2 * params.active_profile.images.size**2 + _PAIRS_BYTES + _FEATURE_BYTES
    needed = n_images * per_image + _MODELS_BYTES
    _require(needed, f"a run on {n_images:,} images", "the profile's images.size")


def require_space_for_films(n_films: int, size: int) -> None:
    """The films to pretrain on are kept in their store and in the cache of decoded images."""
    _require(2 * n_films * size**2, f"pretraining on {n_films:,} films", "the encoder's image size")


def _require(needed: float, work: str, size_param: str) -> None:
    free = shutil.disk_usage(Path.cwd()).free
    if needed > free:
        raise InputError(
            f"{work} needs about {needed / 1e9:.1f} GB, and {Path.cwd()} has {free / 1e9:.1f} GB "
            f"free. Make room, or lower {size_param}"
        )
