"""Whether drafts say what the references say: findings, their sides and Zhou et al.'s nKTD."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.metrics.tally import Array, Tally, ratio
from radscribe.text.labeler import NO_FINDING, Labeler, ReportLabels
from radscribe.text.labeler.labels import SUPPORT_DEVICES

_SIDES = {"left": {"left"}, "right": {"right"}, "bilateral": {"left", "right"}}


def finding_names(labeler: Labeler) -> list[str]:
    """The labels that F1 covers, in the order of a tally's columns."""
    return [disease for disease in labeler.diseases if disease != NO_FINDING]


def label_all(reports: Sequence[str], labeler: Labeler) -> list[ReportLabels]:
    labels = {report: labeler.label(report) for report in set(reports)}
    return [labels[report] for report in reports]


def presence(labels: Sequence[ReportLabels], names: Sequence[str]) -> Array:
    """[studies, findings]: 1 where a report asserts or suspects the finding."""
    rows = [[name in found for name in names] for found in (one.found for one in labels)]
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


def is_abnormal_outside_labels(labels: ReportLabels) -> bool:
    """Whether a report is abnormal without any disease that the labeler has a label for."""
    return not labels.is_normal and labels.found <= {SUPPORT_DEVICES}


def _side_counts(draft: ReportLabels, reference: ReportLabels) -> tuple[int, int, int]:
    """The one-sided findings that the draft found, those that it gives a side, and the right."""
    hits = [(sides(draft, name), sides(reference, name)) for name in draft.found & reference.found]
    hits = [(named, true) for named, true in hits if len(true) == 1]
    return len(hits), sum(bool(named) for named, _ in hits), sum(a == b for a, b in hits)


def finding_tally(
    drafts: Sequence[ReportLabels], references: Sequence[ReportLabels], labeler: Labeler
) -> Tally:
    names = finding_names(labeler)
    drafted, cases = presence(drafts, names), presence(references, names)
    pairs = list(zip(drafts, references, strict=True))
    one_sided, named_side, right_side = np.array([_side_counts(*pair) for pair in pairs], float).T
    wrong_terms = np.array([len(key_terms(a) ^ key_terms(b)) for a, b in pairs], float)
    return {
        "studies": np.ones(len(pairs)),
        "drafted": drafted,
        "cases": cases,
        "right": drafted * cases,
        "abnormal": drafted.max(axis=1),
        "unlabelled": np.array([is_abnormal_outside_labels(one) for one in references], float),
        "one_sided": one_sided,
        "named_side": named_side,
        "right_side": right_side,
        # Zhou et al., eq. 11: the Hamming distance over the number of labels.
        "nktd": wrong_terms / (len(labeler.diseases) + len(labeler.patterns)),
    }


def is_abnormal(tally: Tally) -> NDArray[np.bool_]:
    """Whether each reference has a finding, or an abnormality that has no label."""
    return np.asarray(tally["cases"].any(axis=1) | (tally["unlabelled"] > 0))


def all_right(tally: Tally) -> Array:
    """1 for each draft that has exactly its reference's findings, whatever their sides."""
    same = (tally["drafted"] == tally["cases"]).all(axis=1)
    return np.asarray(same * (1 - tally["unlabelled"]), float)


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
        "named_side_accuracy": ratio(sums["right_side"], sums["named_side"], undefined=np.nan),
        "side_named_share": ratio(sums["named_side"], sums["one_sided"], undefined=np.nan),
        "abnormal_share": sums["abnormal"] / sums["studies"],
    }
