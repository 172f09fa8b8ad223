"""The decoder's key-value cache for beam search."""

import warnings
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from radscribe.models.generators.decoder import Decoder, additive_mask, attend

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta", module=__name__)


class _SparseAttention:
    """For a CPU, where each beam reads only its ancestors' slots."""

    steps_ahead: int | None = None
    """The cache has room for a whole report, since slots that are never written take no memory."""

    def __init__(self, ancestors: Tensor, cache: Tensor) -> None:
        slots, studies, heads, _ = cache.shape
        within_slot = torch.arange(studies * heads, dtype=torch.int32).view(studies, heads, 1, 1)
        self.rows = (ancestors.int()[:, None] * (studies * heads) + within_slot).flatten()
        self.starts = torch.arange(0, len(self.rows) + 1, ancestors.shape[-1], dtype=torch.int32)
        shape = len(self.starts) - 1, studies * slots * heads
        self.pattern = torch.sparse_csr_tensor(
            self.starts, self.rows, torch.zeros(len(self.rows)), shape, check_invariants=False
        )

    @staticmethod
    def allocate(like: Tensor, shape: tuple[int, ...]) -> Tensor:
        return like.new_empty(shape, dtype=torch.float32)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        rows, scale = queries.flatten(0, 2).float(), queries.shape[-1] ** -0.5
        scores = torch.sparse.sampled_addmm(self.pattern, rows, keys.flatten(0, 2).T, alpha=scale)
        weights = scores.values().view(len(rows), -1).softmax(-1).flatten()
        bags = self.rows, values.flatten(0, 2), self.starts[:-1]
        return F.embedding_bag(*bags, mode="sum", per_sample_weights=weights).view(queries.shape)


class _MaskedAttention:
    """For a GPU, where every beam reads every slot."""

    steps_ahead = 20
    """The program waits for the GPU whenever it counts the slots in use."""

    def __init__(self, ancestors: Tensor, cache: Tensor) -> None:
        hidden = cache.new_full((*ancestors.shape[:2], len(cache)), -torch.inf)
        self.mask = hidden.scatter_(2, ancestors, 0)[:, None]

    @staticmethod
    def allocate(like: Tensor, shape: tuple[int, ...]) -> Tensor:
        """A mask would not hide a NaN."""
        return like.new_zeros(shape)

    def __call__(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        return attend(queries, keys.permute(1, 2, 0, 3), values.permute(1, 2, 0, 3), self.mask)


_ATTENTIONS: dict[str, type[_SparseAttention | _MaskedAttention]] = {"cpu": _SparseAttention}


def _laid_out(keys: Tensor) -> Tensor:
    """The same values. A CPU multiplies by keys twice as fast if they are stored transposed."""
    return keys.mT.contiguous().mT if keys.is_cpu else keys.contiguous()


class CachedDecoder:
    """Steps a `Decoder` for beam search.

    A study's beams share one cache, with keys and values [slots, studies, heads, head width]. When
    beams change places, only their lists of ancestors follow. A slot that no beam descends from is
    written again. The memory's keys and values are computed once and shared too.
    """

    def __init__(self, decoder: Decoder, memory: Tensor, visible: Tensor, beams: int) -> None:
        self.decoder, self.layers = decoder, decoder.each_layer()
        projected = (layer.memory_kv(memory) for layer in self.layers)
        if decoder.is_int8:  # Every step reads all of them, and 16 bits are still finer than its 8.
            projected = (one.half() for one in projected)
        by_head = (layer.by_head(one, 2) for layer, one in zip(self.layers, projected, strict=True))
        self.memory = [(_laid_out(keys), values.contiguous()) for keys, values in by_head]
        like = self.memory[0][1]
        self.visible = None if visible.all() else additive_mask(visible)[:, None, None].to(like)
        self.ancestors = like.new_empty((len(like), beams, 0), dtype=torch.long)
        self._attention = _ATTENTIONS.get(like.device.type, _MaskedAttention)
        self.cache = like.new_empty(len(self.layers), 2, 0, *like[:, :, 0].shape)
        self._steps_left = 0

    def step(self, tokens: Tensor, position: int) -> Tensor:
        places = self._claim_slots()
        attention = self._attention(self.ancestors, self.cache[0, 0])
        x = self.decoder.embed(tokens) + self.decoder.positions[position]
        for layer, cache, memory in zip(self.layers, self.cache, self.memory, strict=True):
            if layer is self.layers[0] and x.is_cpu:
                # The first layer sees only the word and its position, and many beams share a word.
                words, which = tokens.unique(return_inverse=True)
                distinct = self.decoder.embed(words) + self.decoder.positions[position]
                projected = F.embedding(which, layer.qkv(layer.norms[0](distinct)))
                queries, *keys_and_values = layer.by_head(projected, 3)
            else:
                queries, *keys_and_values = layer.project(x)
            for table, new in zip(cache.flatten(1, 2), keys_and_values, strict=True):
                table.index_copy_(0, places, new.transpose(1, 2).flatten(0, 1).to(table))
            x = layer(x, attention(queries, *cache), *memory, self.visible)
        logits: Tensor = self.decoder.out(self.decoder.norm(x))
        return logits

    def reorder(self, parents: Tensor) -> None:
        self.ancestors = self.ancestors.gather(1, parents[..., None].expand_as(self.ancestors))

    def keep(self, studies: Tensor) -> None:
        self.memory = [(_laid_out(keys[studies]), values[studies]) for keys, values in self.memory]
        self.ancestors = self.ancestors[studies]
        self.visible = None if self.visible is None else self.visible[studies]
        self._make_room(studies)

    def _make_room(self, studies: Tensor | slice = slice(None)) -> None:
        """Copy the slots in use into a new cache, which has room for some steps more."""
        used = int(self.ancestors.max()) + 1 if self.ancestors.numel() else 0
        kept = self.cache[:, :, :used, studies]
        self._steps_left = self._attention.steps_ahead or len(self.decoder.positions)
        slots = used + self._steps_left * self.ancestors.shape[1]
        self.cache = self._attention.allocate(kept, (*kept.shape[:2], slots, *kept.shape[3:]))
        self.cache[:, :, :used] = kept

    def _claim_slots(self) -> Tensor:
        """Give each beam its study's lowest free slot. Returns rows of [slots * studies]."""
        if not self._steps_left:
            self._make_room()
        self._steps_left -= 1
        studies, beams, _ = self.ancestors.shape
        numbers = partial(torch.arange, device=self.ancestors.device)
        order = numbers(self.cache.shape[2]).repeat(studies, 1)
        order.scatter_(1, self.ancestors.flatten(1), order.shape[1])
        slots = order.topk(beams, largest=False).indices
        self.ancestors = torch.cat([self.ancestors, slots[..., None]], -1)
        return (slots * studies + numbers(studies)[:, None]).flatten()
