"""Pretrained weights from the Hub, its cache or a folder; never a silent random start."""

from pathlib import Path

from radscribe.core.errors import InputError

# Pickled weights are never fetched, so no library can fall back on them.
_SAFE_FILES = ["*.json", "*.txt", "*.model", "model*.safetensors", "open_clip_model.safetensors"]


def fetch(name: str, param: str) -> Path:
    """The folder of `name`: `ORG/NAME`, `hf-hub:ORG/NAME`, `local-dir:FOLDER` or a folder."""
    source = name.removeprefix("hf-hub:").removeprefix("local-dir:")
    local = name.startswith("local-dir:") or Path(source).is_dir()
    folder = Path(source) if local else _from_hub(source, param)
    if not any(folder.glob("*.safetensors")):
        raise InputError(f"{param}: {name} holds no .safetensors weights, and pickles are not read")
    return folder


def _from_hub(repository: str, param: str) -> Path:
    from huggingface_hub import constants, snapshot_download, try_to_load_from_cache

    for weights in ("model.safetensors", "open_clip_model.safetensors"):
        try:
            cached = try_to_load_from_cache(repository, weights)
        except ValueError:
            raise InputError(f"{param}: {repository} is neither a folder nor a Hub name") from None
        if isinstance(cached, str) and any(Path(cached).parent.glob("*config.json")):
            return Path(cached).parent
    try:
        return Path(snapshot_download(repository, allow_patterns=_SAFE_FILES))
    except Exception as error:  # The Hub's client raises many kinds, and the remedy is the same.
        raise InputError(
            f"{param}: the weights {repository} are not in {constants.HF_HUB_CACHE} and could not "
            f"be downloaded ({type(error).__name__}). Run `hf download {repository}` on a machine "
            f"with internet and copy its cache there, or set the param to local-dir:FOLDER"
        ) from None


def fetch_timm(name: str, param: str) -> Path:
    """As `fetch`, for a timm model, whose plain name stands for a repository on the Hub."""
    if ":" in name:
        return fetch(name, param)
    import timm

    try:
        config = timm.get_pretrained_cfg(name, allow_unregistered=False)
    except RuntimeError:
        config = None
    if config is None or not config.hf_hub_id:
        raise InputError(f"{param}: timm has no pretrained model named {name!r}")
    return fetch(config.hf_hub_id, param)
