"""BLEU, ROUGE-L, CIDEr and METEOR. pycocoevalcap scores each study, and the sums are made here."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import chain
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import cook_refs, cook_test
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from radscribe.core.files import atomic_write
from radscribe.evaluation.metrics.meteor import MeteorUnavailable, meteor, meteor_counts
from radscribe.evaluation.metrics.tally import Array, Tally
from radscribe.text.tokenization import metric_tokens

ORDERS = 4
# pycocoevalcap's guards against empty counts, which are part of its values.
_TINY, _SMALL = 1e-15, 1e-9


@lru_cache(50_000)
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


def text_tallies(
    systems: Mapping[str, Sequence[str]], references: Sequence[str], cache: Path | None
) -> tuple[dict[str, Tally], list[str]]:
    """Each system's counts, and a warning if they lack METEOR.

    A new tau leaves the teacher's and the baselines' drafts as they were, so `cache` keeps their
    counts under a hash of the texts.
    """
    truth = [tokenized(report) for report in references]
    files, counted, new = {}, {}, {}
    for name, reports in systems.items():
        drafts = [tokenized(report) for report in reports]
        file = f"{hashlib.sha256(json.dumps([drafts, truth]).encode()).hexdigest()}.npz"
        files[name] = file
        if cache and (tally := _cached(cache / file)):
            counted[file] = tally
        else:
            new[file] = drafts
    tallies, warnings = _count([*new.values()], truth, cache) if new else ([], [])
    for file, tally in zip(new, tallies, strict=True):
        counted[file] = tally
        if cache and not warnings:
            with atomic_write(cache / file) as partial, partial.open("wb") as out:
                np.savez_compressed(out, allow_pickle=False, **tally)
    return {name: counted[file] for name, file in files.items()}, warnings


def _cached(file: Path) -> Tally | None:
    """None for an entry that is missing, or that the archive's checksums show to be damaged."""
    try:
        with np.load(file) as archive:
            return dict(archive)
    except (OSError, EOFError, ValueError, BadZipFile, zlib.error):
        return None


def _count(
    systems: list[list[str]], references: list[str], cache: Path | None
) -> tuple[list[Tally], list[str]]:
    pairs = [*chain(*systems)], references * len(systems)
    with ThreadPoolExecutor(1) as background:  # METEOR runs in Java, beside the other metrics.
        aligned = background.submit(meteor_counts, *pairs, cache)
        tallies = [_overlap_tally(drafts, references) for drafts in systems]
    try:
        parts = np.split(aligned.result(), len(systems))
    except MeteorUnavailable as reason:
        return tallies, [f"METEOR is not scored: {reason}."]
    return [tally | {"meteor": part} for tally, part in zip(tallies, parts, strict=True)], []


def _overlap_tally(drafts: Sequence[str], references: Sequence[str]) -> Tally:
    """CIDEr's document frequencies come from all the references, and stay fixed in a bootstrap."""
    truth = {i: [reference] for i, reference in enumerate(references)}
    drafted = {i: [draft] for i, draft in enumerate(drafts)}
    return {
        **bleu_tally(drafts, references),
        "rouge_l": Rouge().compute_score(truth, drafted)[1],
        "cider": Cider().compute_score(truth, drafted)[1],
    }


def text_scores(sums: Tally) -> dict[str, Array]:
    return {
        **{f"bleu_{n}": column for n, column in enumerate(bleu(sums).T, start=1)},
        "meteor": meteor(sums["meteor"]) if "meteor" in sums else sums["studies"] * np.nan,
        "rouge_l": sums["rouge_l"] / sums["studies"],
        "cider": sums["cider"] / sums["studies"],
    }
