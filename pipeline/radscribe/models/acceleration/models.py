"""Stores the graphs of whole models."""

import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor, nn

from radscribe.core.progress import warn
from radscribe.models.acceleration.export import ExportError, export
from radscribe.models.backbones.backbone import Backbone
from radscribe.models.scorer.interface import Scorer


def store_graphs(models: Sequence[nn.Module], scorer: Scorer, folder: Path, cache: Path) -> None:
    """Write the graphs of every backbone in `models` and of the scorer into `folder`. A network
    that cannot be exported gets none, and is run by torch."""
    by_graph: dict[str, list[Backbone]] = {}
    for module in (module for model in (*models, scorer) for module in model.modules()):
        if isinstance(module, Backbone):
            by_graph.setdefault(module.graph_name, []).append(module)
    with _warning_if_not_exported():
        towers = scorer.exported_towers().items()
        _copy([export(tower, example, name, cache) for name, (tower, example) in towers], folder)
    for backbones in by_graph.values():
        with _warning_if_not_exported():  # A graph that several share must be right for each.
            _copy({backbone_graph(one, cache) for one in backbones}, folder)


@contextmanager
def _warning_if_not_exported() -> Iterator[None]:
    try:
        yield
    except ExportError as error:
        warn(f"a network has no ONNX graph, so `draft` will start more slowly: {error}")


def _copy(graphs: Collection[Path], folder: Path) -> None:
    for graph in graphs:
        for file in (graph, graph.with_suffix(".json")):
            shutil.copyfile(file, folder / file.name)


def _example(size: int) -> Tensor:
    seeded = torch.Generator().manual_seed(0)
    return torch.randint(256, (1, size, size), generator=seeded, dtype=torch.uint8)


def backbone_graph(backbone: Backbone, cache: Path) -> Path:
    """It is exported from random weights and checked with the backbone's own. A graph that passes
    has kept no value of either, so it serves every later student too."""
    example = backbone.normalise(_example(backbone.image_size)).contiguous()
    export(Backbone(backbone.config, backbone.extent).stages, example, backbone.graph_name, cache)
    return export(backbone.stages, example, backbone.graph_name, cache)
