import numpy as np
import pytest
import torch

from radscribe.core import artifacts
from radscribe.models.acceleration import models
from radscribe.models.acceleration.graph import Graph
from radscribe.training import device
from tests.workspaces import fork, run, table

pytestmark = pytest.mark.skipif(
    torch.cuda.is_available() or not device._has_int8(torch.device("cpu")),
    reason="8 bits are for an x86 processor with AVX2 and no GPU",
)


@pytest.mark.parametrize("is_large", [True, False])
def test_a_large_pool_is_read_in_int8_with_nearly_the_same_result(
    is_large, finished, tmp_path, monkeypatch
):
    read, forward = [], Graph.forward
    monkeypatch.setattr(Graph, "forward", lambda *given: read.extend(given[1]) or forward(*given))
    monkeypatch.setattr(device, "_has_bfloat16", lambda _: False)
    monkeypatch.setattr(models, "MIN_POOL", 10 if is_large else 1000)
    folder = fork(finished, tmp_path / "w", {"compute.precision": "auto"})
    run(folder, ["scorer", "generate 1"])

    exact, fast = (np.load(one / artifacts.POOL_EMBEDDINGS) for one in (finished, folder))
    assert len(read) >= 2 * len(exact) if is_large else not read
    assert (exact * fast).sum(1).min() > 0.99
    exact, fast = (
        np.array([row["probabilities"] for row in table(one, artifacts.Round(1).generated)])
        for one in (finished, folder)
    )
    assert np.abs(exact - fast).max() < 0.02
