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
_ABSENT = (403, 404)
"""Mirrors answer with either status for a file that they lack."""


def fetch(name: str, param: str) -> Path:
    """The folder of `name`: `ORG/NAME`, `hf-hub:ORG/NAME`, `local-dir:FOLDER` or a folder."""
    source = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    local = name.startswith("local-dir:") or Path(source).is_dir()
    folder = Path(source) if local else _cached(source, param) or _download(source, param)
    if not any(folder.glob("*.safetensors")):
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


def _download(repository: str, param: str) -> Path:
    """The weights come last, so a cache that has them has the small files too."""
    from huggingface_hub import constants, hf_hub_download

    refusals: dict[str, BaseException] = {}

    def failure(error: BaseException) -> InputError:
        return InputError(
            f"{param}: the weights {repository} are not in {constants.HF_HUB_CACHE} and could not "
            f"be downloaded as safetensors ({' '.join(str(error).split())}). Run `hf download "
            f"{repository}` on a machine with internet and copy its cache here, or set the param "
            "to local-dir:FOLDER"
        )

    def get(file: str) -> Path | None:
        try:
            return Path(hf_hub_download(repository, file))
        except Exception as error:  # The Hub's client raises many kinds, with the same remedy.
            for one in (error, error.__cause__):
                if one and getattr(getattr(one, "response", None), "status_code", 0) in _ABSENT:
                    refusals[file] = one
                    return None
            raise failure(error.__cause__ or error) from None

    for file in _SMALL_FILES:
        get(file)
    if weights := next(filter(None, map(get, _WEIGHTS)), None):
        return weights.parent
    if not (index := get(_SHARD_INDEX)):
        raise failure(refusals[_WEIGHTS[-1]])
    for shard in sorted(set(json.loads(index.read_bytes())["weight_map"].values())):
        if not get(shard):
            raise failure(refusals[shard])
    return index.parent
