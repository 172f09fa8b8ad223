"""The decoder's key-value cache for beam search."""

import torch
from torch import Tensor

from radscribe.models.generators.decoder import Decoder, additive_mask, attend


class CachedDecoder:
    """Steps a `Decoder` for beam search, with a cache allocated once and written by position.

    A study's beams share its cache, in which beam b writes position p to slot `p * beams + b`. A
    mask shows each beam the slots of its ancestors, so only the mask moves when beams change
    places. The memory's keys and values are computed once and shared too.
    """

    def __init__(self, decoder: Decoder, memory: Tensor, visible: Tensor, beams: int) -> None:
        self.decoder, self.layers = decoder, decoder.each_layer()
        self.memory = torch.stack([layer.project_memory(memory) for layer in self.layers])
        self.visible = additive_mask(visible)[:, None, None]
        *leading, _, head_width = self.memory.shape  # Layers, keys or values, studies, heads.
        self.cache = self.memory.new_empty(*leading, len(decoder.positions) * beams, head_width)
        self.itself = additive_mask(torch.eye(beams, device=memory.device))
        self.ancestors = self.itself.new_empty(len(memory), beams, 0)

    def step(self, tokens: Tensor, position: int) -> Tensor:
        studies, beams = tokens.shape
        start, end = position * beams, (position + 1) * beams
        self.ancestors = torch.cat([self.ancestors, self.itself.expand(studies, -1, -1)], -1)
        x = self.decoder.embed(tokens) + self.decoder.positions[position]
        for layer, cache, memory in zip(self.layers, self.cache, self.memory, strict=True):
            projected = layer.project(x)
            cache[..., start:end, :] = projected[1:]
            keys, values = cache[..., :end, :]
            attended = attend(projected[0], keys, values, self.ancestors[:, None])
            x = layer(x, attended, *memory, self.visible)
        logits: Tensor = self.decoder.out(self.decoder.norm(x))
        return logits

    def reorder(self, parents: Tensor) -> None:
        self.ancestors = self.ancestors.gather(1, parents[..., None].expand_as(self.ancestors))

    def keep(self, studies: Tensor) -> None:
        self.memory, self.visible = self.memory[:, :, studies], self.visible[studies]
        self.ancestors = self.ancestors[studies]
        # Only the slots in use are copied. The others take no memory on a CPU until written.
        used = self.ancestors.shape[-1]
        written = self.cache[:, :, studies, :, :used]
        self.cache = written.new_empty(*written.shape[:4], *self.cache.shape[4:])
        self.cache[..., :used, :] = written
