"""The decoder's key-value cache for beam search."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

from radscribe.models.generators.decoder import Decoder, additive_mask, attend

_CPU_GROWTH, _GPU_GROWTH = 16, 64
"""The cache grows by this many slots. A CPU compiles a kernel for each size, and reads every slot
at every step. A GPU makes the program wait whenever the slots in use are counted."""


def _laid_out(keys: Tensor) -> Tensor:
    """The same values. A CPU multiplies by keys twice as fast if they are stored transposed."""
    return keys.mT.contiguous().mT if keys.is_cpu else keys.contiguous()


class CachedDecoder:
    """Steps a `Decoder` for beam search.

    A study's beams share one cache. When beams change places, its slots do not: only the small mask
    of each beam's ancestors follows. A slot that no beam descends from is written again. The
    memory's keys and values are computed once and shared too. Keys and values are
    [studies, heads, slots, head width].
    """

    def __init__(self, decoder: Decoder, memory: Tensor, visible: Tensor, beams: int) -> None:
        self.decoder, self.layers, self.beams = decoder, decoder.each_layer(), beams
        projected = (layer.by_head(layer.memory_kv(memory), 2) for layer in self.layers)
        self.memory = [(_laid_out(keys), values.contiguous()) for keys, values in projected]
        like = self.memory[0][1]
        self.visible = None if visible.all() else additive_mask(visible)[:, None, None].to(like)
        self.cache = [(like[:, :, :0], like[:, :, :0]) for _ in self.layers]
        self.ancestors = like.new_empty(len(visible), beams, 0)
        self._free = 0
        """Every study has at least this many free slots."""

    def step(self, tokens: Tensor, position: int) -> Tensor:
        slots = self._claim_slots()
        places = slots[:, None, :, None].expand(-1, self.layers[0].heads, -1, self._head_width)
        x = self.decoder.embed(tokens) + self.decoder.positions[position]
        for layer, (keys, values), memory in zip(self.layers, self.cache, self.memory, strict=True):
            queries, new_keys, new_values = layer.project(x)
            keys.scatter_(2, places, new_keys)
            values.scatter_(2, places, new_values)
            attended = attend(queries, keys, values, self.ancestors[:, None])
            x = layer(x, attended, *memory, self.visible)
        logits: Tensor = self.decoder.out(self.decoder.norm(x))
        return logits

    @property
    def _head_width(self) -> int:
        return self.memory[0][1].shape[-1]

    def _claim_slots(self) -> Tensor:
        """[studies, beams]: a free slot for each beam's newest token."""
        if self._free < self.beams:
            self._free = int((self.ancestors.amax(1) < 0).sum(1).min())
        if self._free < self.beams:
            growth = _CPU_GROWTH if self.ancestors.is_cpu else _GPU_GROWTH
            self._grow(math.ceil(self.beams / growth) * growth)
        self._free -= self.beams
        slots = self.ancestors.amax(1).topk(self.beams, largest=False).indices
        self.ancestors.scatter_(2, slots[..., None], 0)
        return slots

    def _grow(self, slots: int) -> None:
        def padded_keys(keys: Tensor) -> Tensor:
            return F.pad(keys.mT, (0, slots)).mT if keys.is_cpu else F.pad(keys, (0, 0, 0, slots))

        self.cache = [(padded_keys(k), F.pad(v, (0, 0, 0, slots))) for k, v in self.cache]
        self.ancestors = F.pad(self.ancestors, (0, slots), value=-torch.inf)
        self._free += slots

    def reorder(self, parents: Tensor) -> None:
        self.ancestors = self.ancestors.gather(1, parents[..., None].expand_as(self.ancestors))

    def keep(self, studies: Tensor) -> None:
        self.cache, self.memory = (
            [(_laid_out(keys[studies]), values[studies]) for keys, values in layers]
            for layers in (self.cache, self.memory)
        )
        self.ancestors = self.ancestors[studies]
        self.visible = None if self.visible is None else self.visible[studies]
