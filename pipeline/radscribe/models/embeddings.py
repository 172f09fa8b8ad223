"""Word, sentence and report embeddings from a sentence encoder, which stands in for BioSentVec."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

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
        folder = fetch(name, "sentence_encoder")
        from transformers import AutoTokenizer

        model = load_pretrained(folder)
        try:
            tokenizer = AutoTokenizer.from_pretrained(folder)
        except (OSError, ValueError):
            tokenizer = None
        # Without its files, transformers may build a tokenizer to which every word is unknown.
        if tokenizer is None or len(tokenizer) < model.config.vocab_size / 2:
            raise InputError(
                f"sentence_encoder: {name} lacks its tokenizer's files, such as "
                "tokenizer.json or vocab.txt"
            )
        self._tokenizer, self._model = tokenizer, model.eval().to(choose(device))
        self.width: int = model.config.hidden_size

    @torch.inference_mode()
    def embed(self, texts: Iterable[str]) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """Each text once, shortest first, with the mean of its token states at unit length."""
        by_length = sorted(set(texts), key=lambda text: (len(text), text))
        for start in track(range(0, len(by_length), _BATCH), "Embedding text"):
            batch = by_length[start : start + _BATCH]
            tokens = self._tokenizer(batch, padding=True, truncation=True, return_tensors="pt")
            states = self._model(**tokens.to(self._model.device)).last_hidden_state
            sums = (states * tokens["attention_mask"][..., None]).sum(1)
            yield from zip(batch, F.normalize(sums).cpu().numpy(), strict=True)


class Embeddings:
    """A folder of texts with their vectors. A text that recurs is stored once."""

    def __init__(self, folder: Path) -> None:
        index = json.loads((folder / "texts.json").read_bytes())
        self.indication_words: list[str] = index["indication_words"]
        self._rows = {text: row for row, text in enumerate(index["texts"])}
        self._vectors = RowFile(folder / "vectors.npy")
        self._added: dict[str, NDArray[np.float32]] = {}
        self.width: int = self._vectors.shape[1]

    def of(self, texts: Sequence[str]) -> NDArray[np.float32]:
        out = self._vectors.take(self._rows.get(text, 0) for text in texts)
        for row, text in enumerate(texts):
            if text not in self._rows:
                out[row] = self._added[text]
        return out

    def add(self, texts: Iterable[str], encoder_name: str, device: str) -> None:
        """Embed, in memory, whichever of `texts` are new. The encoder is loaded only for those."""
        if new := {text for text in texts if text not in self._rows}:
            self._added.update(SentenceEncoder(encoder_name, device).embed(new))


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
