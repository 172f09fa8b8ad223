"""Word, sentence and report embeddings from a sentence encoder, which stands in for BioSentVec."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from radscribe.core.arrays import RowFile, row_writer
from radscribe.core.errors import InputError
from radscribe.core.progress import track
from radscribe.models.backbones.from_transformers import load_pretrained
from radscribe.models.hub import fetch
from radscribe.models.inputs.clinical import words_of
from radscribe.training.device import choose

_BATCH = 64
_MIN_INDICATION_COUNT = 3


class SentenceEncoder:
    def __init__(self, name: str, device: str | None = None) -> None:
        self._name, self._device = name, device

    @cached_property
    def _parts(self) -> tuple[Any, Any]:
        folder = fetch(self._name, "sentence_encoder")
        from transformers import AutoTokenizer

        model = load_pretrained(folder)
        try:
            tokenizer = AutoTokenizer.from_pretrained(folder)
        except (OSError, ValueError):
            tokenizer = None
        # Without its files, transformers may build a tokenizer to which every word is unknown.
        if tokenizer is None or len(tokenizer) < model.config.vocab_size / 2:
            raise InputError(
                f"sentence_encoder: {self._name} lacks its tokenizer's files, such as "
                "tokenizer.json or vocab.txt"
            )
        return tokenizer, model.eval().to(choose(self._device))

    @property
    def width(self) -> int:
        return int(self._parts[1].config.hidden_size)

    @torch.inference_mode()
    def embed(self, texts: Iterable[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """Each text once, shortest first, with the mean of its token states at unit length."""
        tokenizer, model = self._parts
        by_length = sorted(set(texts), key=lambda text: (len(text), text))
        for start in track(range(0, len(by_length), _BATCH), "Embedding text"):
            batch = by_length[start : start + _BATCH]
            tokens = tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            states = model(**tokens.to(model.device)).last_hidden_state
            sums = (states * tokens["attention_mask"][..., None]).sum(1)
            yield from zip(batch, F.normalize(sums).cpu().numpy(), strict=True)


class Embeddings:
    """A folder of texts with their vectors. A text that recurs is stored once."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "texts.json").read_bytes())
        self.indication_words: list[str] = index["indication_words"]
        self._rows = {one: row for row, one in enumerate(index["texts"])}
        self._vectors = RowFile(folder / "vectors.npy")
        self._added: dict[str, NDArray[np.float32]] = {}
        self.width: int = self._vectors.shape[1]

    def of(self, texts: Sequence[str]) -> NDArray[np.float32]:
        out = self._vectors.take(self._rows.get(one, 0) for one in texts)
        for row, one in enumerate(texts):
            if one not in self._rows:
                out[row] = self._added[one]
        return out

    def add(self, texts: Iterable[str], encoder: SentenceEncoder) -> None:
        """Embed, in memory, whichever of `texts` are new."""
        if new := {one for one in texts if one not in self._rows}:
            self._added.update(encoder.embed(new))


def write_embeddings(
    folder: Path,
    texts: Iterable[str],
    indications: Iterable[str | None],
    is_allowed: Callable[[str], bool],
    encoder: SentenceEncoder,
) -> None:
    """Store `texts` and the indications' words that recur and are on the allow-list."""
    counts = Counter(word for one in indications for word in set(words_of(one)) if is_allowed(word))
    words = sorted(word for word, count in counts.items() if count >= _MIN_INDICATION_COUNT)
    stored = []
    with row_writer(folder / "vectors.npy", (encoder.width,), np.float32) as append:
        for text, vector in encoder.embed([*texts, *words]):
            append(vector)
            stored.append(text)
    (folder / "texts.json").write_text(json.dumps({"indication_words": words, "texts": stored}))
