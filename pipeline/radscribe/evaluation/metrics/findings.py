"""Whether drafts say what the references say: findings, their sides and Zhou et al.'s nKTD."""

from collections.abc import Sequence

import numpy as np

from radscribe.evaluation.metrics.tally import Array, Tally, ratio
from radscribe.text.labeler import NO_FINDING, Labeler, ReportLabels

_SIDES = {"left": {"left"}, "right": {"right"}, "bilateral": {"left", "right"}}


def finding_names(labeler: Labeler) -> list[str]:
    """The labels that F1 covers, in the order of a tally's columns."""
    return [disease for disease in labeler.diseases if disease != NO_FINDING]


def label_all(reports: Sequence[str], labeler: Labeler) -> list[ReportLabels]:
    labels = {report: labeler.label(report) for report in set(reports)}
    return [labels[report] for report in reports]


def presence(labels: Sequence[ReportLabels], names: Sequence[str]) -> Array:
    """[studies, findings]: 1 where a report asserts or suspects the finding."""
    rows = [[name in one.found for name in names] for one in labels]
    return np.array(rows, float).reshape(-1, len(names))


def sides(labels: ReportLabels, finding: str) -> set[str]:
    """The sides on which a report places a finding: none, one or both."""
    return {
        side
        for mention in labels.mentions
        if mention.label == finding and mention.status != "negative" and mention.side
        for side in _SIDES[mention.side]
    }


def key_terms(labels: ReportLabels) -> set[str]:
    """The labels that are 1 in Zhou et al.'s binary vector: diseases, No Finding and patterns."""
    asserted = {disease for disease, status in labels.diseases.items() if status != "negative"}
    return asserted | labels.patterns


def _side_verdicts(draft: ReportLabels, reference: ReportLabels) -> list[bool]:
    """For each one-sided finding that the draft found, whether it names that side and no other."""
    truth = {finding: sides(reference, finding) for finding in draft.found & reference.found}
    return [sides(draft, finding) == side for finding, side in truth.items() if len(side) == 1]


def finding_tally(
    drafts: Sequence[ReportLabels], references: Sequence[ReportLabels], labeler: Labeler
) -> Tally:
    names = finding_names(labeler)
    drafted, cases = presence(drafts, names), presence(references, names)
    pairs = list(zip(drafts, references, strict=True))
    verdicts = [_side_verdicts(*pair) for pair in pairs]
    wrong_terms = np.array([len(key_terms(a) ^ key_terms(b)) for a, b in pairs], float)
    return {
        "studies": np.ones(len(pairs)),
        "drafted": drafted,
        "cases": cases,
        "right": drafted * cases,
        "abnormal": drafted.max(axis=1),
        "one_sided": np.array([len(one) for one in verdicts], float),
        "right_side": np.array([sum(one) for one in verdicts], float),
        # Zhou et al., eq. 11: the Hamming distance over the number of labels.
        "nktd": wrong_terms / (len(labeler.diseases) + len(labeler.patterns)),
    }


def f1_per_finding(sums: Tally) -> Array:
    return ratio(2 * sums["right"], sums["drafted"] + sums["cases"])


def f1_micro(sums: Tally) -> Array:
    return ratio(2 * sums["right"].sum(axis=1), (sums["drafted"] + sums["cases"]).sum(axis=1))


def shuffled_f1_micro(sums: Tally) -> Array:
    """The mean `f1_micro` over every way of dealing the same drafts to the same studies."""
    by_chance = sums["drafted"] * sums["cases"] / sums["studies"][:, None]
    return f1_micro({**sums, "right": by_chance})


def finding_scores(sums: Tally) -> dict[str, Array]:
    in_references = (sums["cases"] > 0).astype(float)
    return {
        "f1_micro": f1_micro(sums),
        "f1_macro": ratio(f1_per_finding(sums).sum(axis=1), in_references.sum(axis=1)),
        "nktd": sums["nktd"] / sums["studies"],
        "side_accuracy": ratio(sums["right_side"], sums["one_sided"], undefined=np.nan),
        "abnormal_share": sums["abnormal"] / sums["studies"],
    }
