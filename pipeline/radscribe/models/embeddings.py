"""Word, sentence and report embeddings from a sentence encoder, which stands in for BioSentVec."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.core.progress import track
from radscribe.models.backbones.from_transformers import load_pretrained
from radscribe.models.hub import fetch
from radscribe.text import tokenization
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

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """[texts, width]: the mean of each text's token states, at unit length."""
        tokenizer, model = self._parts
        out = np.empty((len(texts), model.config.hidden_size), np.float32)
        by_length = sorted(range(len(texts)), key=lambda i: len(texts[i]))
        for start in track(range(0, len(texts), _BATCH), "Embedding text"):
            rows = by_length[start : start + _BATCH]
            tokens = tokenizer(
                [texts[i] for i in rows], padding=True, truncation=True, return_tensors="pt"
            ).to(model.device)
            states = model(**tokens).last_hidden_state * tokens["attention_mask"][..., None]
            out[rows] = torch.nn.functional.normalize(states.sum(1)).cpu().numpy()
        return out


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
        if new := sorted({one for one in texts if one not in self._rows}):
            self._added.update(zip(new, encoder.embed(new), strict=True))


def words_of(indication: str | None) -> list[str]:
    return [word for word in tokenization.metric_tokens(indication or "") if word.isalpha()]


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
    unique = sorted({*texts, *words})
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "vectors.npy", encoder.embed(unique))
    (folder / "texts.json").write_text(json.dumps({"indication_words": words, "texts": unique}))
