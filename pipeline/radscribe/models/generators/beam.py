"""Batched beam search that returns every beam."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from radscribe.models.generators.vocabulary import END, PAD, START, STOP, UNKNOWN

_HASH_BASE, _HASH_MODULUS = 1_000_003, 2**40 - 87
GPU_CHECK_INTERVAL = 10
"""Asking which studies have finished makes the program wait for a GPU, so it asks this seldom."""


@dataclass(frozen=True)
class BeamConfig:
    beams: int
    max_tokens: int
    min_tokens: int = 0
    length_penalty: float = 1.0
    block_repeats: bool = False
    """Never finish a sentence that the beam has already written."""


@dataclass(frozen=True)
class Beam:
    ids: list[int]
    log_prob: float


class Stepper(Protocol):
    """A decoder in the middle of writing [studies, beams] texts."""

    def step(self, tokens: Tensor, position: int) -> Tensor:
        """Logits [studies, beams, words] of what follows `tokens` [studies, beams]."""

    def reorder(self, parents: Tensor) -> None:
        """Beam b of study s now continues that study's beam `parents[s, b]`."""

    def keep(self, studies: Tensor) -> None:
        """Forget all but these studies."""


@torch.no_grad()
def beam_search(
    stepper: Stepper,
    studies: int,
    search: BeamConfig,
    device: torch.device,
    check_interval: int | None = None,
) -> list[list[Beam]]:
    """Each study's beams, best first. A finished beam stays until a better one replaces it."""
    shape = (studies, search.beams)
    check_interval = check_interval or (1 if device.type == "cpu" else GPU_CHECK_INTERVAL)
    owners = torch.arange(studies, device=device)
    ids = torch.full((*shape, search.max_tokens + 1), PAD, device=device)
    ids[..., 0] = START
    # At each position, a hash of the sentence so far, which is how a repeat is recognised.
    hashes = torch.zeros_like(ids)
    log_prob = torch.full(shape, -torch.inf, device=device)
    log_prob[:, 0] = 0
    length = torch.zeros(shape, device=device)
    done = torch.zeros(shape, dtype=torch.bool, device=device)
    results: list[list[Beam]] = [[] for _ in range(studies)]

    for position in range(search.max_tokens):
        scores = stepper.step(ids[..., position], position).float().log_softmax(-1)
        _forbid(scores, ids[..., : position + 1], hashes[..., : position + 1], search)
        scores.masked_fill_(done[..., None], -torch.inf)
        scores[..., PAD].masked_fill_(done, 0)
        totals = scores.add_(log_prob[..., None])
        length = length + ~done
        ranked = totals / length[..., None] ** search.length_penalty
        best = ranked.flatten(1).topk(search.beams).indices
        parents, tokens = best // totals.shape[-1], best % totals.shape[-1]

        rows = torch.arange(len(owners), device=device)[:, None]
        log_prob, length = totals.flatten(1).gather(1, best), length[rows, parents]
        done = done[rows, parents] | (tokens == END) | log_prob.isinf()
        ids, hashes = ids[rows, parents], hashes[rows, parents]
        ids[..., position + 1] = tokens
        longer = (hashes[..., position] * _HASH_BASE + tokens) % _HASH_MODULUS
        hashes[..., position + 1] = longer * (tokens != STOP)
        stepper.reorder(parents)

        is_last = position + 1 == search.max_tokens
        if (position + 1) % check_interval and not is_last:
            continue
        finished = done.all(1) | is_last
        # Leaving the batch copies the cache, so studies leave in groups.
        if 4 * int(finished.sum()) >= len(owners):
            _collect(results, owners[finished], ids[finished], log_prob[finished])
            rest = (~finished).nonzero()[:, 0]
            if not len(rest):
                break
            owners, ids, hashes = owners[rest], ids[rest], hashes[rest]
            log_prob, length, done = log_prob[rest], length[rest], done[rest]
            stepper.keep(rest)
    return results


def _forbid(scores: Tensor, ids: Tensor, hashes: Tensor, search: BeamConfig) -> None:
    """Reports are made of whole, non-empty sentences of known words."""
    last, written = ids[..., -1], ids.shape[-1] - 1
    for token in (PAD, START, UNKNOWN):
        scores[..., token] = -torch.inf
    scores[..., END].masked_fill_((last != STOP) | (written < search.min_tokens), -torch.inf)
    no_stop = (last == STOP) | (last == START)
    if search.block_repeats:
        no_stop |= ((hashes[..., :-1] == hashes[..., -1:]) & (ids[..., 1:] == STOP)).any(-1)
    scores[..., STOP].masked_fill_(no_stop, -torch.inf)


def _collect(results: list[list[Beam]], owners: Tensor, ids: Tensor, log_prob: Tensor) -> None:
    for owner, texts, scores in zip(owners.tolist(), ids.tolist(), log_prob.tolist(), strict=True):
        results[owner] = [
            Beam([token for token in text if token >= STOP], score)
            for text, score in zip(texts, scores, strict=True)
            if score > -torch.inf
        ]
