"""What a generator is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from radscribe.core.params.profile import GeneratorName
from radscribe.models.encoder.network import Encoded
from radscribe.models.generators.beam import Search
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import Sentence


@dataclass(frozen=True)
class GeneratorConfig:
    name: GeneratorName
    width: int
    layers: int
    heads: int
    feedforward: int
    max_tokens: int
    clinical_width: int
    """0 without clinical features."""
    embedding_width: int
    """Of the sentence encoder."""
    mmsa: bool
    matching_loss: bool
    description_loss: bool
    stop_weight: float


@dataclass(frozen=True)
class Context:
    """What is known of a batch of studies."""

    encoded: Encoded
    margins: Tensor
    """[studies, labels]: above 0 where the encoder finds the label."""
    plans: Tensor
    """[studies, diseases, 4]: the encoder's findings, with side, zone and severity."""
    clinical: Tensor


@dataclass(frozen=True)
class TeachingAids:
    recombiner: Recombiner
    recombined: int
    """Recombined reports per real one."""
    sentence_vectors: Callable[[Sequence[str]], NDArray[np.float32]]


@dataclass(frozen=True)
class Written:
    report: str
    log_prob: float
    sentence_maps: Tensor | None = None
    """[sentences, regions]: where the generator looked for each sentence, if it works that way."""


class Generator(Protocol):
    encoder_learns_from: Literal["words", "labels", "nothing"]

    def targets(
        self, reports: list[list[Sentence]], rngs: Sequence[np.random.Generator], aids: TeachingAids
    ) -> dict[str, Tensor]:
        """The part of a batch that `losses` needs."""

    def losses(self, context: Context, batch: dict[str, Tensor]) -> dict[str, Tensor]: ...

    def write(self, context: Context, search: Search) -> list[list[Written]]:
        """Each study's `search.beams` reports, best first."""
