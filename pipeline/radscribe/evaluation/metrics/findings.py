"""Whether drafts say what the references say: each study's findings and sides, as counts."""

from collections.abc import Collection, Iterable, Iterator, Sequence

import numpy as np

from radscribe.evaluation.metrics.tally import Array, Mask, Tally, ratio
from radscribe.evaluation.studies import ScoredStudy
from radscribe.text.labeler import ReportLabels


def presence(found: Iterable[Collection[str]], names: Sequence[str]) -> Array:
    """[studies, findings]: 1 where a study has the finding."""
    return np.array([[name in findings for name in names] for findings in found], float)


def finding_tally(studies: Sequence[ScoredStudy], names: Sequence[str]) -> Tally:
    """Counts of [studies, findings]. What a draft says counts only where the truth is known."""
    known, cases, drafted, check, ruled_out, placed, named, wrong_side = (
        presence((getattr(study, field) for study in studies), names)
        for field in (
            *("labels", "cases", "findings", "check", "ruled_out"),
            *("sides", "stated_sides", "wrong_sides"),
        )
    )
    return {
        "known": known,
        "cases": cases,
        "drafted": drafted * known,
        "right": drafted * cases,
        "checked": check * (1 - drafted) * cases,
        "ruled_out": ruled_out * known,
        "denied": ruled_out * cases,
        "placed": placed * cases,
        "named": placed * named * cases,
        "wrong_side": wrong_side * cases,
    }


def key_terms(labels: ReportLabels) -> set[str]:
    """The labels that are 1 in Zhou et al.'s binary vector: diseases, No Finding and patterns."""
    asserted = {disease for disease, status in labels.diseases.items() if status != "negative"}
    return asserted | labels.patterns


def outcomes(study: ScoredStudy) -> Iterator[dict[str, str | None]]:
    """What became of each finding that the draft or the truth has, as in the `outcomes` view."""
    cases = study.cases
    found = sorted(cases.union(study.findings) & study.labels.keys())
    for name in found:
        outcome = "false call" if name not in cases else "hit" if name in study.findings else "miss"
        side = None
        if outcome == "hit" and name in study.sides:
            named = "wrong" if name in study.wrong_sides else "correct"
            side = named if name in study.stated_sides else "omitted"
        yield {"finding": name, "outcome": outcome, "side": side}
    if study.unlabelled_abnormality or not found:
        outcome = "miss" if study.unlabelled_abnormality else "normal"
        yield {"finding": None, "outcome": outcome, "side": None}


def is_abnormal(studies: Sequence[ScoredStudy]) -> Mask:
    """Whether each reference has a finding, or an abnormality that has no label."""
    return np.array([bool(study.cases) or study.unlabelled_abnormality for study in studies])


def all_right(studies: Sequence[ScoredStudy]) -> Mask:
    """Whether each draft has exactly its reference's findings, whatever their sides."""
    said = ({row["outcome"] for row in outcomes(study)} for study in studies)
    return np.array([kinds <= {"hit", "normal"} for kinds in said])


def f1_per_finding(sums: Tally) -> Array:
    return ratio(2 * sums["right"], sums["drafted"] + sums["cases"])


def f1_micro(sums: Tally) -> Array:
    return ratio(2 * sums["right"].sum(axis=1), (sums["drafted"] + sums["cases"]).sum(axis=1), 0)


def lead_over_shuffle(sums: Tally) -> Array:
    """`f1_micro`, less its mean over every way of dealing the same drafts to the same studies."""
    by_chance = ratio(sums["drafted"] * sums["cases"], sums["known"], 0)
    return f1_micro(sums) - f1_micro(sums | {"right": by_chance})
