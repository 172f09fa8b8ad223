"""Whether drafts say what the references say: findings, their sides and Zhou et al.'s nKTD."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from radscribe.evaluation.metrics.tally import Array, Mask, Tally, ratio
from radscribe.text.labeler import NO_FINDING, Labeler, ReportLabels
from radscribe.text.labeler.labels import SUPPORT_DEVICES, findings_of


def finding_names(labeler: Labeler) -> list[str]:
    """The labels that F1 covers, in the order of a tally's columns."""
    return [disease for disease in labeler.diseases if disease != NO_FINDING]


def label_all(reports: Sequence[str], labeler: Labeler) -> list[ReportLabels]:
    labels = {report: labeler.label(report) for report in set(reports)}
    return [labels[report] for report in reports]


def presence(found: Iterable[Collection[str]], names: Sequence[str]) -> Array:
    """[studies, findings]: 1 where a study has the finding."""
    rows = [[name in one for name in names] for one in found]
    return np.array(rows, float).reshape(-1, len(names))


def sides(labels: ReportLabels) -> dict[str, str]:
    """Left, right or bilateral, for each finding that the report gives a side."""
    return {name: one.side for name, one in findings_of(labels.mentions).items() if one.side}


def key_terms(labels: ReportLabels) -> set[str]:
    """The labels that are 1 in Zhou et al.'s binary vector: diseases, No Finding and patterns."""
    asserted = {disease for disease, status in labels.diseases.items() if status != "negative"}
    return asserted | labels.patterns


def outcomes(draft: ReportLabels, reference: ReportLabels) -> Iterator[dict[str, str | None]]:
    """What became of each finding that either report has, as in the `outcomes` view."""
    found = sorted(draft.found | reference.found)
    for name in found:
        hit = "hit" if name in reference.found else "false call"
        outcome = hit if name in draft.found else "miss"
        yield {"finding": name, "outcome": outcome, "side": _hit_sides(draft, reference).get(name)}
    if _is_abnormal_outside_labels(reference):
        yield {"outcome": "miss"}
    elif not found:
        yield {"outcome": "normal"}


def _is_abnormal_outside_labels(labels: ReportLabels) -> bool:
    return not labels.is_normal and labels.found <= {SUPPORT_DEVICES}


def _hit_sides(draft: ReportLabels, reference: ReportLabels) -> dict[str, str]:
    """What became of the side of each hit that the reference puts on one side."""
    named = sides(draft)
    return {
        name: "correct" if named.get(name) == side else "wrong" if name in named else "omitted"
        for name, side in sides(reference).items()
        if name in draft.found and side != "bilateral"
    }


def finding_tally(
    drafts: Sequence[ReportLabels], references: Sequence[ReportLabels], labeler: Labeler
) -> Tally:
    names = finding_names(labeler)
    drafted, cases = (presence((one.found for one in of), names) for of in (drafts, references))
    pairs = list(zip(drafts, references, strict=True))
    hits = [[*_hit_sides(*pair).values()] for pair in pairs]
    wrong_terms = np.array([len(key_terms(a) ^ key_terms(b)) for a, b in pairs], float)
    return {
        "studies": np.ones(len(pairs)),
        "drafted": drafted,
        "cases": cases,
        "right": drafted * cases,
        "abnormal": drafted.max(axis=1),
        "unlabelled": np.array([_is_abnormal_outside_labels(one) for one in references], float),
        "one_sided": np.array([len(one) for one in hits], float),
        "named_side": np.array([len(one) - one.count("omitted") for one in hits], float),
        "right_side": np.array([one.count("correct") for one in hits], float),
        # Zhou et al., eq. 11: the Hamming distance over the number of labels.
        "nktd": wrong_terms / (len(labeler.diseases) + len(labeler.patterns)),
    }


def is_abnormal(tally: Tally) -> Mask:
    """Whether each reference has a finding, or an abnormality that has no label."""
    return np.asarray(tally["cases"].any(axis=1) | (tally["unlabelled"] > 0))


def all_right(tally: Tally) -> Mask:
    """Whether each draft has exactly its reference's findings, whatever their sides."""
    return np.asarray((tally["drafted"] == tally["cases"]).all(axis=1) & (tally["unlabelled"] == 0))


def f1_per_finding(sums: Tally) -> Array:
    return ratio(2 * sums["right"], sums["drafted"] + sums["cases"])


def f1_micro(sums: Tally) -> Array:
    return ratio(2 * sums["right"].sum(axis=1), (sums["drafted"] + sums["cases"]).sum(axis=1), 0)


def lead_over_shuffle(sums: Tally) -> Array:
    """`f1_micro`, less its mean over every way of dealing the same drafts to the same studies."""
    by_chance = sums["drafted"] * sums["cases"] / sums["studies"][:, None]
    return f1_micro(sums) - f1_micro(sums | {"right": by_chance})


def finding_scores(sums: Tally) -> dict[str, Array]:
    in_references = (sums["cases"] > 0).sum(axis=1)
    return {
        "f1_micro": f1_micro(sums),
        "f1_macro": ratio(np.nansum(f1_per_finding(sums), axis=1), in_references, 0),
        "nktd": sums["nktd"] / sums["studies"],
        "side_accuracy": ratio(sums["right_side"], sums["one_sided"]),
        "named_side_accuracy": ratio(sums["right_side"], sums["named_side"]),
        "side_named_share": ratio(sums["named_side"], sums["one_sided"]),
        "abnormal_share": sums["abnormal"] / sums["studies"],
    }
