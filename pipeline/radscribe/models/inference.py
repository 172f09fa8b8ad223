"""Runs a model over studies of the image store, without noise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from radscribe.core.schemas import Row
from radscribe.models.drafter import Drafted, Drafter
from radscribe.models.encoder.inputs import Images, batches, clean_inputs, on_device
from radscribe.training.device import Runtime


@dataclass(frozen=True)
class Runner:
    drafter: Drafter
    images: Images
    batch_size: int
    runtime: Runtime

    def __post_init__(self) -> None:
        self.drafter.to(self.runtime.device)
        self.drafter.encoder.cut = self.images.cut

    def draft(self, studies: Sequence[Row], beams: int | None = None) -> list[Drafted]:
        with self.runtime.autocast():
            return [
                one for inputs in self._inputs(studies) for one in self.drafter.draft(inputs, beams)
            ]

    def encode(self, studies: Sequence[Row]) -> tuple[Tensor, Tensor]:
        """Each study's label logits and global feature."""
        with self.runtime.autocast():
            encoded = map(self.drafter.encode, self._inputs(studies))
            parts = [(one.logits.cpu(), one.pooled.float().cpu()) for one in encoded]
        return torch.cat([logits for logits, _ in parts]), torch.cat(
            [pooled for _, pooled in parts]
        )

    def _inputs(self, studies: Sequence[Row]) -> Iterator[dict[str, Tensor]]:
        drafter = self.drafter.eval()
        for batch in batches(studies, self.batch_size):
            inputs = clean_inputs(batch, self.images, drafter.clinical, drafter.habits.use_clinical)
            yield on_device(inputs, self.runtime.device)
