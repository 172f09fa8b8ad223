"""The words that a generator can write."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

PAD, START, END, UNKNOWN, STOP = range(5)
_SPECIAL = ("<pad>", "<start>", "<end>", "<unknown>", ".")


def default_min_count(reports: int) -> int:
    """How often a word must occur to be in the vocabulary. It is lower for fewer reports, because
    a few dozen reports name most findings only once or twice."""
    return min(math.ceil(reports / 100), 3)


class Vocabulary:
    def __init__(self, words: Sequence[str]) -> None:
        self.words = tuple(words)
        self._ids = {word: index for index, word in enumerate(self.words)}

    @classmethod
    def of(cls, tokens: Iterable[str], min_count: int) -> "Vocabulary":
        counts = Counter(token for token in tokens if token not in _SPECIAL)
        return cls([*_SPECIAL, *sorted(word for word, n in counts.items() if n >= min_count)])

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, texts: Sequence[Sequence[str]], max_tokens: int) -> Tensor:
        """[texts, length]: START, the tokens, END, padding. A text cut short gets no END."""
        rows = [[START, *(self._ids.get(token, UNKNOWN) for token in text), END] for text in texts]
        length = min(max(map(len, rows)), max_tokens + 1)
        return torch.tensor([(row + [PAD] * length)[:length] for row in rows])

    def sentences(self, ids: Iterable[int]) -> list[tuple[str, ...]]:
        """Whole sentences. One that ran into the length limit stays only if there is no other."""
        whole: list[tuple[str, ...]] = []
        words: list[str] = []
        for index in ids:
            if index >= STOP:
                words.append(self.words[index])
            if index == STOP:
                whole.append(tuple(words))
                words = []
        return whole or [(*words, ".")]
