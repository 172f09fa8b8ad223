"""BLEU, ROUGE-L and CIDEr. pycocoevalcap scores each study; only the summing is done here."""

from collections.abc import Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from radscribe.evaluation.metrics.tally import Array, Tally
from radscribe.text.tokenization import metric_tokens

ORDERS = 4
# pycocoevalcap's guards against empty counts, which are part of its values.
_TINY, _SMALL = 1e-15, 1e-9


def tokenized(report: str) -> str:
    """The report as every text metric sees it."""
    return " ".join(metric_tokens(report))


def bleu_tally(drafts: Sequence[str], references: Sequence[str]) -> Tally:
    """Clipped n-gram matches and lengths of tokenized pairs."""
    cooked = [
        cook_test(draft, cook_refs([reference]), eff="closest")
        for draft, reference in zip(drafts, references, strict=True)
    ]
    return {
        "matched_ngrams": np.array([one["correct"] for one in cooked], float).reshape(-1, ORDERS),
        "draft_ngrams": np.array([one["guess"] for one in cooked], float).reshape(-1, ORDERS),
        "reference_tokens": np.array([one["reflen"] for one in cooked], float),
    }


def bleu(sums: Tally) -> Array:
    """Corpus BLEU-1 to BLEU-4, [samples, 4]."""
    precision = (sums["matched_ngrams"] + _TINY) / (sums["draft_ngrams"] + _SMALL)
    length = (sums["draft_ngrams"][:, 0] + _TINY) / (sums["reference_tokens"] + _SMALL)
    brevity = np.exp(np.minimum(0, 1 - 1 / length))
    return np.cumprod(precision, axis=1) ** (1 / np.arange(1, ORDERS + 1)) * brevity[:, None]


def overlap_tally(drafts: Sequence[str], references: Sequence[str]) -> Tally:
    """CIDEr's document frequencies come from all the references, and stay fixed in a bootstrap."""
    truth = {i: [reference] for i, reference in enumerate(references)}
    drafted = {i: [draft] for i, draft in enumerate(drafts)}
    return {
        **bleu_tally(drafts, references),
        "rouge_l": Rouge().compute_score(truth, drafted)[1],
        "cider": Cider().compute_score(truth, drafted)[1],
    }


def overlap_scores(sums: Tally) -> dict[str, Array]:
    return {
        **{f"bleu_{n}": column for n, column in enumerate(bleu(sums).T, start=1)},
        "rouge_l": sums["rouge_l"] / sums["studies"],
        "cider": sums["cider"] / sums["studies"],
    }
