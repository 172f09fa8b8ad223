"""Systems that a useful model must beat: they ignore the image, or need no generator."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from pycocoevalcap.bleu.bleu_scorer import precook

from radscribe.evaluation.metrics.accuracy import finding_counts
from radscribe.evaluation.metrics.overlap import ORDERS, bleu, tokenized
from radscribe.evaluation.studies import ScoredStudy, finding_names
from radscribe.text.labeler import Labeler
from radscribe.text.tokenization import sentences

MAX_CANDIDATES = 20_000
_SHUFFLES = 200
# No report uses this label's own name.
_REPORT_WORDING = {"Pleural Other": "Pleural thickening"}


def rank_constants(candidates: Iterable[str], references: Sequence[str]) -> list[str]:
    """The commonest candidates, by the BLEU-4 of giving that one report to every study."""
    # containing[ngram, k]: how many references hold the n-gram more than k times. BLEU clips a
    # count by the reference's, so summing these up to a candidate's count gives its matches.
    containing: Counter[tuple[tuple[str, ...], int]] = Counter()
    reference_tokens = 0
    for reference in references:
        length, ngrams = precook(tokenized(reference))
        reference_tokens += length
        containing.update((ngram, k) for ngram, count in ngrams.items() for k in range(count))

    reports = [report for report, _ in Counter(candidates).most_common(MAX_CANDIDATES)]
    sums = []
    for report in reports:
        length, ngrams = precook(tokenized(report))
        matches = [0] * ORDERS
        for ngram, count in ngrams.items():
            matches[len(ngram) - 1] += sum(containing.get((ngram, k), 0) for k in range(count))
        drafted = [max(0, length - order) * len(references) for order in range(ORDERS)]
        sums.append([*matches, *drafted, reference_tokens])
    return [reports[row] for row in np.argsort(-bleu(np.array(sums))[:, -1], kind="stable")]


def stock_reports(
    predicted: Sequence[Sequence[str]], ranked: Sequence[str], labeler: Labeler
) -> list[str]:
    """A stock sentence for each of a study's predicted findings, then the best normal report."""
    normal = next((report for report in ranked if not labeler.label(report).found), "")
    stock = _stock_sentences(ranked, labeler)
    return [
        " ".join([*(stock[name] for name in names if name in stock), normal]).strip()
        for names in predicted
    ]


def _stock_sentences(reports: Sequence[str], labeler: Labeler) -> dict[str, str]:
    """The commonest sentence that reports each finding alone, or else the finding's bare name."""
    stock = {name: f"{_REPORT_WORDING.get(name, name)}." for name in finding_names(labeler)}
    said = Counter(sentence for report in reports for sentence in sentences(report))
    for sentence, _ in reversed(said.most_common(MAX_CANDIDATES)):
        if len(found := labeler.label(f"{sentence}.").found) == 1:
            stock[min(found)] = f"{sentence.capitalize()}."
    return stock


def shuffled(studies: Sequence[ScoredStudy], labeler: Labeler) -> list[str]:
    """The drafts in a random order. Of many permutations, this one has the most typical F1."""
    tally = finding_counts(studies, finding_names(labeler))
    drafts, drafted, cases = [s.report or "" for s in studies], tally["drafted"], tally["cases"]
    expected = drafted.sum(axis=0) @ cases.sum(axis=0) / len(drafts)
    random = np.random.default_rng(0)
    orders = (random.permutation(len(drafts)) for _ in range(_SHUFFLES))
    typical = min(orders, key=lambda order: abs((drafted[order] * cases).sum() - expected))
    return [drafts[i] for i in typical]
