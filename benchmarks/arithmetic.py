"""The arithmetic limit: the rate of one large matrix product, in 10⁹ operations a second."""

import time
from functools import partial

import torch

_SIZE, _REPEATS = 2048, 8


def limits() -> dict[str, int]:
    floats, scales = torch.randn(_SIZE, _SIZE), torch.ones(_SIZE)
    packed = torch.ops.onednn.qlinear_prepack(floats.to(torch.int8), None)
    inputs = floats.abs().to(torch.uint8), 1.0, 0, packed, scales, torch.zeros(_SIZE).long()
    options = None, 1.0, 0, torch.float32, "none", list[float](), ""
    products = {
        "float32": partial(torch.mm, floats, floats),
        "int8": partial(torch.ops.onednn.qlinear_pointwise, *inputs, *options),
    }
    rates = dict.fromkeys(products, 0)
    for name, product in [*products.items()] * _REPEATS:
        start = time.perf_counter()
        product()
        rates[name] = max(rates[name], round(2 * _SIZE**3 / (time.perf_counter() - start) / 1e9))
    return rates
