"""Applies graphs and 8-bit arithmetic to whole models."""

import shutil
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from radscribe.core.progress import say, warn
from radscribe.models.acceleration.export import ExportError, export
from radscribe.models.acceleration.graph import Graph
from radscribe.models.acceleration.int8_graph import int8_graphs, suits_int8
from radscribe.models.backbones.backbone import Backbone
from radscribe.models.encoder.inputs import Images
from radscribe.models.scorer.graph_clip import tower_name
from radscribe.training.device import Runtime

if TYPE_CHECKING:
    from radscribe.models.scorer.medclip import MedClip

MIN_POOL = 2000
"""A smaller pool is drafted before a network would have been quantised."""
_CALIBRATION_IMAGES, _CHECKED_IMAGES = 16, 4
_MAX_ERROR = 0.15
"""Of the features' norm. A network whose 8-bit graph errs by more stays as it is."""


def store_graphs(models: Sequence[nn.Module], scorer: "MedClip", folder: Path, cache: Path) -> None:
    """Write the graphs of every backbone in `models` and of the scorer into `folder`. A network
    that cannot be exported gets none, and is run by torch."""
    by_graph: dict[str, list[Backbone]] = {}
    for module in (module for model in (*models, scorer) for module in model.modules()):
        if isinstance(module, Backbone):
            by_graph.setdefault(module.graph_name, []).append(module)
    folder.mkdir()
    with _warning_if_not_exported():
        _copy(_towers(scorer, cache), folder)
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
    example = backbone.normalise(_example(backbone.image_size)).contiguous()
    return export(backbone.stages, example, backbone.graph_name, cache)


def _image_tower(scorer: "MedClip", cache: Path) -> Path:
    example = scorer.normalise(_example(64)).contiguous()
    return export(scorer.clip.visual, example, tower_name(scorer.config, "visual"), cache)


def _towers(scorer: "MedClip", cache: Path) -> list[Path]:
    if not scorer.has_own_text_tower:
        return []
    name = tower_name(scorer.config, "text")
    text = export(scorer.clip.text, scorer.tokenizer(["normal"]), name, cache)
    return [text] if scorer.probe_tower else [text, _image_tower(scorer, cache)]


def _calibration_pixels(images: Images, rows: Sequence[int], runtime: Runtime) -> Tensor | None:
    """An even sample of the pool's `rows`, or None if the pool is not to be read in 8 bits."""
    if not runtime.int8 or len(rows) < MIN_POOL:
        return None
    count = _CALIBRATION_IMAGES + _CHECKED_IMAGES
    return images.read([rows[n * len(rows) // count] for n in range(count)])


def quantise_drafter(
    drafter: nn.Module, images: Images, rows: Sequence[int], runtime: Runtime, cache: Path
) -> None:
    """Make it draft these `rows` of the image store in 8 bits, where that pays. It can then neither
    be trained nor saved."""
    if not images.cut and (pixels := _calibration_pixels(images, rows, runtime)) is not None:
        quantise_backbones(drafter, pixels, cache)


def quantise_backbones(model: nn.Module, pixels: Tensor, cache: Path) -> None:
    for backbone in [one for one in model.modules() if isinstance(one, Backbone)]:
        if suits_int8(backbone.stages):
            structure = partial(backbone_graph, backbone, cache)
            graph = _checked_graph(backbone.stages, structure, backbone.normalise(pixels))
            backbone.stages = graph or backbone.stages


def quantise_scorer(
    scorer: "MedClip", images: Images, rows: Sequence[int], runtime: Runtime, cache: Path
) -> None:
    """As `quantise_drafter`, for the image tower."""
    tower, pixels = scorer.clip.visual, _calibration_pixels(images, rows, runtime)
    if pixels is not None and scorer.probe_tower is None and suits_int8(tower):
        graph = _checked_graph(
            tower, partial(_image_tower, scorer, cache), scorer.normalise(pixels)
        )
        scorer.clip.visual = graph or tower


@torch.no_grad()
def _checked_graph(
    network: nn.Module, structure: Callable[[], Path], images: Tensor
) -> Graph | None:
    checked, calibration = images[:_CHECKED_IMAGES], images[_CHECKED_IMAGES:]
    try:
        graphs = int8_graphs(network, structure(), calibration)
    except ExportError as reason:
        say(f"A network has no ONNX graph, so it keeps its precision: {reason}")
        return None
    expected = network.eval()(checked)
    for graph in graphs:
        error = float((graph(checked) - expected).norm() / expected.norm())
        if error <= _MAX_ERROR:
            return graph
    say(f"In 8 bits a network's features change by {error:.0%}, so it keeps its precision")
    return None
