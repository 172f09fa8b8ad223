"""Stands in for an open_clip model and its tokenizer, in a model folder that has graphs."""

from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from radscribe.models.acceleration.graph import StoredGraph, graph_name


def tower_name(config: dict[str, Any], tower: str) -> str:
    """`tower` is "text" or "visual"."""
    return graph_name(config["model_cfg"], tower)


class GraphClip(nn.Module):
    def __init__(self, config: dict[str, Any], graphs: Path, uses_image_tower: bool) -> None:
        super().__init__()
        self.text = StoredGraph(graphs / tower_name(config, "text"))
        image_tower = graphs / tower_name(config, "visual")
        self.visual: Any = StoredGraph(image_tower) if uses_image_tower else nn.Identity()
        self.visual.image_size = config["model_cfg"]["vision_cfg"]["image_size"]

    def encode_text(self, ids: Tensor) -> Tensor:
        vectors: Tensor = self.text(ids)
        return vectors

    def encode_image(self, images: Tensor) -> Tensor:
        vectors: Tensor = self.visual(images)
        return vectors


def clip_tokenizer(context_length: int) -> Any:
    """open_clip's own. Its module is loaded alone, since the package imports much that is slow."""
    package = find_spec("open_clip")
    assert package and package.origin
    spec = spec_from_file_location("clip_tokenizer", Path(package.origin).with_name("tokenizer.py"))
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.SimpleTokenizer(context_length=context_length)
