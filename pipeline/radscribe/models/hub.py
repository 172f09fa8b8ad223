"""Pretrained weights from the Hub, its cache or a folder; never a silent random start."""

import json
import pickle
from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from radscribe.core.errors import InputError

# Files are asked for by name, since a mirror may serve them without listing a repository.
_SMALL_FILES = (
    "README.md",
    "config.json",
    "open_clip_config.json",
    "preprocessor_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "added_tokens.json",
    "vocab.txt",
    "vocab.json",
    "merges.txt",
    "spiece.model",
    "sentencepiece.bpe.model",
)
_SHARD_INDEX = "model.safetensors.index.json"
OPEN_CLIP_WEIGHTS = ("open_clip_model.safetensors", "open_clip_pytorch_model.bin")
"""The second is the only pickle that is fetched. It is read with `weights_only`, which runs no
code."""
_WEIGHTS = (OPEN_CLIP_WEIGHTS[0], "model.safetensors", _SHARD_INDEX, OPEN_CLIP_WEIGHTS[1])
_SIZE_KEYS = (
    ("open_clip_config.json", "model_cfg", "vision_cfg", "image_size"),
    ("config.json", "pretrained_cfg", "input_size", -1),
    ("preprocessor_config.json", "crop_size", "height"),
    ("preprocessor_config.json", "size", "height"),
    ("config.json", "image_size"),
)
_ABSENT = (403, 404)
"""Mirrors answer with either status for a file that they lack."""


def training_sets(name: str) -> str | None:
    """What the published model `name` learned from, where that is known."""
    known = json.loads(Path(__file__).with_name("training_sets.json").read_bytes())
    repository = name.removeprefix("hf-hub:")
    tag = repository.partition(".")[2] if "/" not in repository.removeprefix("timm/") else None
    found: str | None = known["models"].get(repository) or known["timm tags"].get(tag)
    return found


def terms(name: str) -> str | None:
    """The licence that the model card of `name` states, if it was downloaded with the weights."""
    from huggingface_hub import metadata_load

    repository = f"timm/{name}" if is_timm_name(name) else name
    with suppress(OSError, ValueError):
        if folder := _on_disk(repository, ""):
            card = metadata_load(folder / "README.md") or {}
            return card.get("license_name") or card.get("license")
    return None


def published_size(folder: Path, param: str) -> int:
    """The side of the images that the model in `folder` was published for."""
    for file, *keys in _SIZE_KEYS:
        with suppress(FileNotFoundError, KeyError, TypeError):
            size = reduce(getitem, keys, json.loads((folder / file).read_bytes()))
            return int(size)
    raise InputError(f"{param}: {folder} states no image size, so set its image_size")


def check_backbone(name: str, pretrained: bool, param: str) -> None:
    """Raise an `InputError` unless `name` is a timm model, a Hub repository or a folder of weights.

    Weights that are not yet cached are downloaded. Once they are, torch is not imported.
    """
    if not is_timm_name(name):
        fetch(name, param)
    elif not _on_disk(f"timm/{name}", param):
        settings = timm_settings(name, pretrained, param)
        if pretrained:
            fetch(settings.hf_hub_id, param)


def is_timm_name(name: str) -> bool:
    return not (":" in name or "/" in name or Path(name).is_dir())


def timm_settings(name: str, pretrained: bool, param: str) -> Any:
    """timm's `PretrainedCfg` for `ARCHITECTURE` or `ARCHITECTURE.TAG`."""
    import timm

    with suppress(RuntimeError):  # It is raised for an unknown tag.
        if (settings := timm.get_pretrained_cfg(name)) and (settings.hf_hub_id or not pretrained):
            return settings
    raise InputError(f"{param}: timm has no {'pretrained ' * pretrained}model {name!r}")


def fetch(name: str, param: str) -> Path:
    """The folder of `name`: `ORG/NAME`, `hf-hub:ORG/NAME`, `local-dir:FOLDER` or a folder."""
    folder = _on_disk(name, param) or _download(name.removeprefix("hf-hub:"), param)
    if not folder.is_dir():
        raise InputError(f"{param}: there is no folder {folder}")
    if absent := _absent_shards(folder):
        raise InputError(f"{param}: {name} lacks {', '.join(absent)}")
    if not tensor_names(folder):
        raise InputError(f"{param}: {name} holds no .safetensors weights")
    return folder


def tensor_names(folder: Path) -> set[str]:
    names: set[str] = set()
    for file in [*folder.glob("*.safetensors")] or folder.glob(OPEN_CLIP_WEIGHTS[1]):
        try:
            if file.suffix == ".bin":
                import torch

                names.update(torch.load(file, "meta", weights_only=True))
            else:
                with safe_open(file, "numpy") as tensors:
                    names.update(tensors.keys())
        except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, OSError):
            raise InputError(f"{file} is damaged, or holds more than tensors") from None
    return names


def refuse_missing(folder: Path, missing: Collection[str]) -> None:
    """The libraries start at random whichever tensors they do not find, and say little."""
    if missing:
        raise InputError(
            f"the weights in {folder} do not fit its config: {len(missing)} of the model's tensors "
            f"are absent or of another shape, such as {min(missing)}"
        )


def _absent_shards(folder: Path) -> list[str]:
    index = folder / _SHARD_INDEX
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.is_file() else []
    return sorted({shard for shard in shards if not (folder / shard).is_file()})


def _on_disk(name: str, param: str) -> Path | None:
    """The folder that `name` is, or its complete copy in the Hub's cache."""
    repository = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    if name.startswith("local-dir:") or Path(repository).is_dir():
        return Path(repository)
    from huggingface_hub import try_to_load_from_cache

    for weights in _WEIGHTS:
        try:
            cached = try_to_load_from_cache(repository, weights)
        except ValueError:
            raise InputError(f"{param}: {repository} is neither a folder nor a Hub name") from None
        if isinstance(cached, str) and any(Path(cached).parent.glob("*config.json")):
            return None if _absent_shards(Path(cached).parent) else Path(cached).parent
    return None


def _download(repository: str, param: str) -> Path:
    """The weights come last, so a cache that has them has the small files too."""
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.errors import GatedRepoError

    refusals: dict[str, BaseException] = {}

    def failure(error: BaseException) -> InputError:
        return InputError(
            f"{param}: the weights {repository} are not in {constants.HF_HUB_CACHE} and could not "
            f"be downloaded ({' '.join(str(error).split())}). Run `hf download "
            f"{repository}` on a machine with internet and copy its cache here, or set the param "
            "to local-dir:FOLDER"
        )

    def get(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(repository, file))
        except Exception as error:  # The Hub's client raises many kinds, with the same remedy.
            for one in (error, error.__cause__):
                if isinstance(one, GatedRepoError):
                    raise InputError(
                        f"{param}: {repository} is gated. Accept its terms on its page on the Hub, "
                        "and log in with `hf auth login` or HF_TOKEN"
                    ) from None
                if one and getattr(getattr(one, "response", None), "status_code", 0) in _ABSENT:
                    refusals[file] = one
                    return None
            raise failure(error.__cause__ or error) from None

    for file in _SMALL_FILES:
        get(file)
    if not (weights := next(filter(None, map(get, _WEIGHTS)), None)):
        raise failure(refusals["model.safetensors"])
    for shard in _absent_shards(weights.parent):
        if not get(shard):
            raise failure(refusals[shard])
    return weights.parent
