"""The few quick scores by which checkpoints and rounds are chosen."""

from radscribe.evaluation.metrics.findings import finding_scores, finding_tally, label_all
from radscribe.evaluation.metrics.overlap import bleu, bleu_tally, tokenized
from radscribe.evaluation.metrics.tally import total
from radscribe.text.labeler import Labeler


def validation_scores(
    predictions: list[str], references: list[str], labeler: Labeler, whole_reports: list[str]
) -> dict[str, float]:
    """The same values as a full evaluation gives under these keys, without starting Java."""
    drafts = [tokenized(report) for report in predictions]
    words = bleu_tally(drafts, [tokenized(report) for report in references])
    truth = label_all(whole_reports, labeler)
    tally = finding_tally(label_all(predictions, labeler), truth, labeler)
    findings = finding_scores(total(tally))
    return {
        "bleu_4": float(bleu(total(words))[0, 3]),
        "f1_micro": float(findings["f1_micro"][0]),
        "distinct_reports": len(set(drafts)),
        "abnormal_share": float(findings["abnormal_share"][0]),
    }
