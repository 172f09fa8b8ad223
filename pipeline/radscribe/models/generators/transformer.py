"""REMOTE's generator: a Transformer decoder over the image's regions (section 2.2)."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Literal

import numpy as np
from torch import Tensor, nn

from radscribe.models.encoder.network import EncoderConfig
from radscribe.models.generators.beam import Beam, Search, beam_search
from radscribe.models.generators.decoder import CachedDecoder, Decoder
from radscribe.models.generators.interface import Context, GeneratorConfig, TeachingAids, Written
from radscribe.models.generators.threads import side_by_side
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.text import tokenization
from radscribe.text.targets.sentences import Sentence


def build_decoder(config: GeneratorConfig, words: int) -> Decoder:
    return Decoder(
        words, config.width, config.layers, config.heads, config.feedforward, config.max_tokens
    )


def decode(decoder: Decoder, memory: Tensor, visible: Tensor, search: Search) -> list[list[Beam]]:
    def some(studies: slice) -> list[list[Beam]]:
        stepper = CachedDecoder(decoder, memory[studies], visible[studies], search.beams)
        return beam_search(stepper, len(memory[studies]), search, memory.device)

    return side_by_side(some, len(memory)) if memory.is_cpu else some(slice(None))


def tokens_of(report: Iterable[Sentence]) -> list[str]:
    return [token for sentence in report for token in sentence.tokens]


class TransformerGenerator(nn.Module):
    encoder_learns_from: Literal["words", "labels", "nothing"] = "words"

    def __init__(
        self, config: GeneratorConfig, encoder: EncoderConfig, vocabulary: Vocabulary
    ) -> None:
        super().__init__()
        self.config, self.vocabulary = config, vocabulary
        self.regions = nn.Linear(encoder.width, config.width)
        self.decoder = build_decoder(config, len(vocabulary))

    def targets(
        self, reports: list[list[Sentence]], rngs: Sequence[np.random.Generator], aids: TeachingAids
    ) -> dict[str, Tensor]:
        return {
            "ids": self.vocabulary.encode(list(map(tokens_of, reports)), self.config.max_tokens)
        }

    def losses(self, context: Context, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        memory = self.regions(context.encoded.regions)
        return {"words": self.decoder.loss(batch["ids"], memory, context.encoded.visible)}

    def write(self, context: Context, search: Search) -> list[list[Written]]:
        memory = self.regions(context.encoded.regions)
        return [
            [
                Written(tokenization.readable(chain(*self.vocabulary.sentences(b.ids))), b.log_prob)
                for b in beams
            ]
            for beams in decode(self.decoder, memory, context.encoded.visible, search)
        ]
