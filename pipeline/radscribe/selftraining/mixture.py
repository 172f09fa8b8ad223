"""Batches of 1 human pair to M pseudo-pairs (REMOTE, section 2.4)."""

import os
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from radscribe.core import schemas
from radscribe.core.schemas import Row
from radscribe.training.loop import batch_indices

_TARGETS = ["report", "probabilities"]
_MAX_EXTRA_EXPOSURE = 2
"""A pool image is shown at most this many times as often as a reported one."""


def batch_shares(batch_size: int, ratio: float, human: int, pool_images: int) -> tuple[int, int]:
    """How many human pairs and pseudo-pairs a batch has."""
    if not pool_images:
        return batch_size, 0
    ratio = min(ratio, _MAX_EXTRA_EXPOSURE * pool_images / human)
    humans = max(1, round(batch_size / (1 + ratio)))
    return humans, max(1, round(humans * ratio))


class PseudoPairs:
    """A round's selected pairs. Their texts stay on disk, in a memory-mapped Arrow file."""

    def __init__(self, selected: Path, pool: pa.Table, scratch: Path) -> None:
        source = schemas.open_table(selected)
        keys = source.read(["study_id", "weight"])
        self._pool, self._studies = pool, pc.index_in(keys["study_id"], pool["study_id"]).to_numpy()
        self._bounds = np.cumsum(keys["weight"].to_numpy())
        self.images = len(np.unique(self._studies))
        scratch.mkdir(parents=True, exist_ok=True)
        path = scratch / f"reports-{os.environ.get('RANK', 0)}.arrow"
        with pa.ipc.new_file(path, pa.schema(map(source.schema_arrow.field, _TARGETS))) as out:
            for batch in source.iter_batches(columns=_TARGETS):
                out.write_batch(batch)
        self.targets = pa.ipc.open_file(pa.memory_map(str(path))).read_all()

    def draw(self, count: int, rng: np.random.Generator) -> list[Row]:
        rows = np.searchsorted(self._bounds, rng.random(count) * self._bounds[-1], side="right")
        return [_row(self._pool, self._studies[row]) | _row(self.targets, row) for row in rows]


def _row(table: pa.Table, index: int) -> Row:
    return dict(table.slice(index, 1).to_pylist()[0])


class Mixture:
    def __init__(
        self, human: list[Row], pseudo: PseudoPairs | None, batch_size: int, ratio: int, seed: int
    ) -> None:
        self._human, self._pseudo, self._seed = human, pseudo, seed
        pool_images = pseudo.images if pseudo else 0
        self._shares = batch_shares(batch_size, ratio, len(human), pool_images)
        self.studies = len(human) + pool_images

    def __call__(self, step: int) -> list[Row]:
        humans, pseudos = self._shares
        batch = [self._human[i] for i in batch_indices(len(self._human), step, humans, self._seed)]
        if self._pseudo:
            batch += self._pseudo.draw(pseudos, np.random.default_rng([self._seed, step, 2**31]))
        return batch
