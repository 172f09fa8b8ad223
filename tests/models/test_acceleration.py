import os
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from radscribe.core.params import ComputeParams
from radscribe.data.phantom.dataset import make
from radscribe.models.acceleration import models
from radscribe.models.acceleration.export import ExportError, export
from radscribe.models.acceleration.graph import Graph
from radscribe.models.acceleration.int8_graph import round_weights, suits_int8, write_int8_graphs
from radscribe.models.acceleration.int8_linear import WEIGHT_LEVELS, Int8Linear
from radscribe.models.backbones.backbone import Backbone, locate
from radscribe.models.backbones.interface import Extent
from radscribe.training import device
from radscribe.training.checkpoint import snapshot

needs_int8 = pytest.mark.skipif(
    not device._has_int8(torch.device("cpu")), reason="needs an x86 processor with AVX2"
)


def error(found, expected):
    return float((found - expected).norm() / expected.norm())


def backbone(name, seed=0, graphs=None):
    torch.manual_seed(seed)
    config = locate(name, False, "backbone")[0]
    built = Backbone(config, Extent(64, 16), graphs=graphs).eval()
    for layer in built.modules():
        if isinstance(layer, nn.BatchNorm2d):  # timm starts each residual branch at zero.
            nn.init.uniform_(layer.weight, 0.5, 1)
    return built


@pytest.fixture(scope="module")
def pixels():
    return torch.from_numpy(np.stack([make(number).pixels for number in range(20)]))


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@needs_int8
@torch.no_grad()
def test_an_int8_layer_is_close_on_small_and_large_rows_whatever_its_batch():
    torch.manual_seed(0)
    linear = nn.Linear(96, 40)
    rows = torch.randn(4, 3, 96) * torch.tensor([0, 1, 30, 1e4])[:, None, None]
    found = Int8Linear(linear)(rows)
    assert max(map(error, found, linear(rows))) < 0.02
    assert torch.equal(Int8Linear(linear)(rows[1:2]), found[1:2])


@torch.no_grad()
def test_compensated_rounding_beats_plain_rounding_on_smooth_images(pixels):
    torch.manual_seed(0)
    layer, images = nn.Conv2d(1, 16, 5, bias=False), pixels[:, None] / 255
    expected, plain = layer(images), deepcopy(layer)
    scales = layer.weight.abs().amax((1, 2, 3), keepdim=True) / WEIGHT_LEVELS
    plain.weight.copy_((layer.weight / scales).round() * scales)
    round_weights(layer, images)
    levels = layer.weight / scales
    assert torch.allclose(levels, levels.round(), atol=1e-3)
    assert (levels.round().abs().amax((1, 2, 3)) == WEIGHT_LEVELS).all()
    assert error(layer(images), expected) < error(plain(images), expected) / 3


@pytest.mark.parametrize(
    ("name", "suits"), [("test_resnet", True), ("test_convnext", False), ("test_vit", False)]
)
def test_only_networks_like_a_resnet_are_quantised(name, suits):
    assert suits_int8(backbone(name).stages) == suits


@pytest.mark.slow
@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
@torch.no_grad()
def test_a_stored_graph_runs_any_weights_of_its_shape_and_names_no_path(name, pixels, cache):
    path = models.backbone_graph(backbone(name), cache)
    other, stored = backbone(name, seed=1), backbone(name, graphs=path.parent)
    stored.load_state_dict(snapshot(other))
    assert isinstance(stored.stages, Graph) and stored.channels == other.channels
    assert error(stored(pixels), other(pixels)) < 1e-4
    assert error(stored(pixels), backbone(name)(pixels)) > 0.1
    assert str(Path(torch.__file__).parents[1]).encode() not in path.read_bytes()


@needs_int8
@pytest.mark.slow
@torch.no_grad()
def test_a_backbone_runs_in_int8_only_if_its_features_stay_close(pixels, cache, monkeypatch):
    fast, refused = backbone("test_resnet"), backbone("test_resnet")
    expected = fast(pixels)
    models.quantise_backbones(fast, pixels, cache)
    assert isinstance(fast.stages, Graph) and 0 < error(fast(pixels), expected) < 0.1

    monkeypatch.setattr(models, "_MAX_ERROR", 1e-4)
    models.quantise_backbones(refused, pixels, cache)
    assert torch.equal(refused(pixels), expected)


@pytest.mark.slow
def test_batch_norms_are_folded_and_the_second_graph_starts_in_float(pixels, cache, tmp_path):
    network = backbone("test_resnet")
    structure, images = models.backbone_graph(network, cache), network.normalise(pixels[:4])
    whole, later = (
        [node.op_type for node in onnx.load(path).graph.node]
        for path in write_int8_graphs(network.stages, structure, images, tmp_path)
    )
    assert "BatchNormalization" not in whole
    assert whole.count("QuantizeLinear") > later.count("QuantizeLinear") > 0


class Remembering(nn.Linear):
    """Uses a copy of its weights, as some attention layers do with their position biases."""

    def forward(self, x):
        return x @ self.copy


@pytest.mark.slow
def test_a_graph_that_kept_another_networks_values_is_refused(cache):
    first, second = Remembering(4, 4), Remembering(4, 4)
    first.copy, second.copy = (one.weight.detach().clone() for one in (first, second))
    export(first, torch.ones(1, 4), "remembering.onnx", cache)
    with pytest.raises(ExportError, match="differ from torch's"):
        export(second, torch.ones(1, 4), "remembering.onnx", cache)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_chosen_precision_turns_int8_off(precision):
    assert not device.start(ComputeParams(precision=precision)).int8


def test_onnx_runtime_is_told_to_send_nothing():
    script = "import os, radscribe.models.acceleration.graph as _; print(os.environ[NAME])"
    name = "ORT_DISABLE_TELEMETRY"
    environment = os.environ | {name: "0", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script.replace("NAME", repr(name))]
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"
