"""The few quick scores by which checkpoints and rounds are chosen."""

from radscribe.evaluation.metrics.overlap import bleu, bleu_counts, tokenized, tokenized_pairs
from radscribe.text.labeler import Labeler


def validation_scores(
    predictions: list[str], references: list[str], labeler: Labeler, whole_reports: list[str]
) -> dict[str, float]:
    """The same values as a full evaluation gives under these keys, without starting Java."""
    words = bleu_counts(tokenized_pairs(predictions, references)).sum(axis=0, keepdims=True)
    drafted = [labeler.label(report).found for report in predictions]
    cases = [labeler.label(report).found for report in whole_reports]
    right = sum(len(said & true) for said, true in zip(drafted, cases, strict=True))
    return {
        "bleu_4": float(bleu(words)[0, 3]),
        "f1_micro": 2 * right / max(sum(map(len, drafted + cases)), 1),
        "distinct_reports": len(set(map(tokenized, predictions))),
        "abnormal_share": sum(map(bool, drafted)) / len(drafted),
    }
