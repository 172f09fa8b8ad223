"""Pretrained weights from the Hub, its cache or a folder; never a silent random start."""

import json
from pathlib import Path

from radscribe.core.errors import InputError

# Files are asked for by name, since a mirror may serve them without listing a repository.
# Pickled weights are never fetched, so no library can fall back on them.
_SMALL_FILES = (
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
_WEIGHTS = ("open_clip_model.safetensors", "model.safetensors")
_SHARD_INDEX = "model.safetensors.index.json"


def fetch(name: str, param: str) -> Path:
    """The folder of `name`: `ORG/NAME`, `hf-hub:ORG/NAME`, `local-dir:FOLDER` or a folder."""
    source = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    local = name.startswith("local-dir:") or Path(source).is_dir()
    folder = Path(source) if local else _cached(source, param) or _download(source, param)
    if not (folder and any(folder.glob("*.safetensors"))):
        raise InputError(f"{param}: {name} holds no .safetensors weights, and pickles are not read")
    return folder


def _cached(repository: str, param: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    for weights in _WEIGHTS:
        try:
            cached = try_to_load_from_cache(repository, weights)
        except ValueError:
            raise InputError(f"{param}: {repository} is neither a folder nor a Hub name") from None
        if isinstance(cached, str) and any(Path(cached).parent.glob("*config.json")):
            return Path(cached).parent
    return None


def _download(repository: str, param: str) -> Path | None:
    """The weights come last, so a cache that has them has the small files too."""
    from huggingface_hub import constants, errors, hf_hub_download

    def get(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(repository, file))
        except errors.RemoteEntryNotFoundError:
            return None
        except Exception as error:  # The Hub's client raises many kinds, with the same remedy.
            reason = " ".join(str(error.__cause__ or error).split())
            raise InputError(
                f"{param}: the weights {repository} are not in {constants.HF_HUB_CACHE}, and "
                f"{file} could not be downloaded: {reason} Run `hf download {repository}` on a "
                "machine with internet and copy its cache here, or set the param to "
                "local-dir:FOLDER"
            ) from None

    for file in _SMALL_FILES:
        get(file)
    if weights := next(filter(None, map(get, _WEIGHTS)), None):
        return weights.parent
    if index := get(_SHARD_INDEX):
        for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
            get(shard)
    return index and index.parent
