"""Indication, age and sex as one vector (Zhou et al., section 3.1). What is missing is zero."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from radscribe.models.inputs import Input
from radscribe.text import tokenization

if TYPE_CHECKING:
    from radscribe.models.encoder.inputs import Exam, InputFormat

AGE_BINS, _YEARS_PER_BIN = 20, 5
_SEXES = ("F", "M")
_CHANCE_OF_NONE, _CHANCE_OF_EACH_MISSING = 0.4, 0.2


class Clinical(Input):
    def tensors(self, exams: Sequence["Exam"], model: "InputFormat") -> dict[str, Tensor]:
        features = [model.clinical.of(exam.clinical) for exam in exams]
        return {"clinical": torch.from_numpy(np.stack(features))}


def words_of(indication: str | None) -> list[str]:
    return [word for word in tokenization.metric_tokens(indication or "") if word.isalpha()]


class ClinicalFeatures:
    def __init__(self, words: list[str], vectors: NDArray[np.float32]) -> None:
        self.words, self.vectors = words, vectors
        self._rows = {word: row for row, word in enumerate(words)}
        self.width = vectors.shape[1] + AGE_BINS + len(_SEXES)

    def of(self, study: Mapping[str, Any]) -> NDArray[np.float32]:
        """The mean of the indication's word embeddings, then age and sex one-hot."""
        out = np.zeros(self.width, np.float32)
        reason, age, sex = np.split(out, [-AGE_BINS - len(_SEXES), -len(_SEXES)])
        if rows := [self._rows[w] for w in words_of(study.get("indication")) if w in self._rows]:
            reason[:] = self.vectors[rows].mean(0)
        if study.get("age") is not None:
            age[int(np.clip((study["age"] - 1) // _YEARS_PER_BIN, 0, AGE_BINS - 1))] = 1
        if study.get("sex") in _SEXES:
            sex[_SEXES.index(study["sex"])] = 1
        return out

    def with_random_gaps(
        self, study: Mapping[str, Any], rng: np.random.Generator
    ) -> NDArray[np.float32]:
        """The features with some left out at random, so that a model learns to do without them."""
        keys = ("indication", "age", "sex") if rng.random() >= _CHANCE_OF_NONE else ()
        return self.of({k: study.get(k) for k in keys if rng.random() >= _CHANCE_OF_EACH_MISSING})
