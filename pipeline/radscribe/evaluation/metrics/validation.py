"""The few quick scores by which checkpoints and rounds are chosen."""

from radscribe.evaluation.metrics.findings import f1_micro, presence
from radscribe.evaluation.metrics.overlap import bleu, bleu_tally, tokenized
from radscribe.evaluation.metrics.tally import total
from radscribe.evaluation.studies import finding_names
from radscribe.text.labeler import Labeler


def validation_scores(
    predictions: list[str], references: list[str], labeler: Labeler, whole_reports: list[str]
) -> dict[str, float]:
    """The same values as a full evaluation gives under these keys, without starting Java."""
    drafts = [tokenized(report) for report in predictions]
    words = bleu_tally(drafts, [tokenized(report) for report in references])
    drafted, cases = (
        presence((labeler.label(report).found for report in reports), finding_names(labeler))
        for reports in (predictions, whole_reports)
    )
    sums = total(words | {"drafted": drafted, "cases": cases, "right": drafted * cases})
    return {
        "bleu_4": float(bleu(sums)[0, 3]),
        "f1_micro": float(f1_micro(sums)[0]),
        "distinct_reports": len(set(drafts)),
        "abnormal_share": float(drafted.max(axis=1).mean()),
    }
