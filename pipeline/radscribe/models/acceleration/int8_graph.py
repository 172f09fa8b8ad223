"""A convolutional network as an ONNX Runtime graph in 8-bit integers."""

import logging
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.models.acceleration.export import weights_of
from radscribe.models.acceleration.graph import INPUT, Graph, open_session
from radscribe.models.acceleration.int8_linear import WEIGHT_LEVELS

_MAX_COMPENSATED_INPUTS = 1200
"""Wider layers come late in a network, where plain rounding does little harm."""
_EARLY_PART = 4
"""The first layers are the first quarter of the convolutions."""
_PATCHES = 4096
_DAMPING = 1e-3


def suits_int8(network: nn.Module) -> bool:
    """Whether it is made like a ResNet. Layer norms, smooth activations and depthwise convolutions
    lose much in 8 bits, and gain little."""
    kinds = (nn.Conv2d, nn.BatchNorm2d, nn.Linear, nn.ReLU, nn.Identity, nn.Dropout, nn.Flatten)
    pools = (nn.MaxPool2d, nn.AvgPool2d, nn.AdaptiveAvgPool2d)
    leaves = [one for one in network.modules() if not any(one.children())]
    return any(isinstance(one, nn.Conv2d) for one in leaves) and all(
        (isinstance(one, kinds + pools) and getattr(one, "groups", 1) == 1)
        or hasattr(one, "drop_prob")
        for one in leaves
    )


def int8_graphs(network: nn.Module, structure: Path, images: Tensor) -> Iterator[Graph]:
    """The whole network in 8 bits, and then with its first layers in float32. That is slower, but
    those layers cause most of the error."""
    with TemporaryDirectory() as folder:
        for path in write_int8_graphs(network, structure, images, Path(folder)):
            yield Graph(open_session(path.read_bytes(), 1), torch.get_num_threads())


def write_int8_graphs(
    network: nn.Module, structure: Path, images: Tensor, folder: Path
) -> Iterator[Path]:
    """Static quantisation, calibrated on `images` [images, channels, size, size]. `structure` is
    the network's exported graph."""
    import onnx

    folded, rounded = folder / "folded.onnx", _with_rounded_weights(network, images)
    open_session(structure.read_bytes(), 1, weights_of(rounded, structure), save_as=folded)
    nodes = onnx.load(folded).graph.node
    convolutions = [place for place, node in enumerate(nodes) if node.op_type == "Conv"]
    for first in (0, convolutions[len(convolutions) // _EARLY_PART]):
        path = folder / f"int8-{first}.onnx"
        _quantise(folded, path, images, [node.name for node in nodes[:first]])
        yield path


def _quantise(source: Path, path: Path, images: Tensor, left_in_float: list[str]) -> None:
    from onnxruntime import quantization

    class Calibration(quantization.CalibrationDataReader):
        batches: Iterator[Tensor] = iter(images.contiguous().split(1))

        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(({INPUT: one.numpy()} for one in self.batches), None)

    logging.disable(logging.WARNING)  # It advises the folding that has already been done.
    try:
        quantization.quantize_static(
            source,
            path,
            Calibration(),
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            nodes_to_exclude=left_in_float,
        )
    finally:
        logging.disable(logging.NOTSET)


@torch.no_grad()
def _with_rounded_weights(network: nn.Module, images: Tensor) -> nn.Module:
    rounded = deepcopy(network).eval()
    for layer in rounded.modules():
        if isinstance(layer, nn.Conv2d) and layer.weight[0].numel() <= _MAX_COMPENSATED_INPUTS:
            layer.register_forward_pre_hook(lambda one, inputs: round_weights(one, inputs[0]))
    rounded(images)
    return rounded


def round_weights(layer: nn.Conv2d, inputs: Tensor) -> None:
    """GPTQ (Frantar et al., 2022): the weights not yet rounded make up for each rounding error.

    A radiograph is smooth, so early filters work by cancelling, which plain rounding upsets.
    """
    assert not isinstance(layer.padding, str)
    every = (
        F.unfold(one, layer.kernel_size, layer.dilation, layer.padding, layer.stride).T
        for one in inputs
    )
    patches = torch.cat([one[:: len(one) * len(inputs) // _PATCHES | 1] for one in every])
    hessian = (patches.T @ patches).double()
    hessian.diagonal().add_(_DAMPING * hessian.diagonal().mean() + 1e-12)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(hessian))
    factor = torch.linalg.cholesky(inverse, upper=True)
    factor = (factor / factor.diagonal()[:, None]).float().contiguous()

    filters = layer.weight.flatten(1)
    scales = filters.abs().amax(1, keepdim=True).clamp_min(1e-12) / WEIGHT_LEVELS
    levels = (filters / scales).T.contiguous()
    # Each filter's largest weight stays, so that the quantiser finds the same scale again.
    peaks = F.one_hot(levels.abs().argmax(0), len(levels)).T.bool()
    original = levels.round()
    for index, row in enumerate(levels):
        whole = original[index].where(
            peaks[index], row.round().clamp(-WEIGHT_LEVELS, WEIGHT_LEVELS)
        )
        levels[index:].addr_(factor[index, index:], row - whole, alpha=-1)
    layer.weight.copy_((levels.round().T * scales).view_as(layer.weight))
