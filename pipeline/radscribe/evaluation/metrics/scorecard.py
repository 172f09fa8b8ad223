"""Every metric of the papers, with its interval, for several systems on the same studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radscribe.evaluation.formats import signed, with_interval
from radscribe.evaluation.metrics import findings, intervals
from radscribe.evaluation.metrics.accuracy import mean_auc
from radscribe.evaluation.metrics.intervals import Estimate, estimate
from radscribe.evaluation.metrics.overlap import text_scores, text_tallies, tokenized
from radscribe.evaluation.metrics.ranking import auc_estimate, auc_samples
from radscribe.evaluation.metrics.tally import Array, Tally, ratio
from radscribe.evaluation.metrics.wording import wording_tally
from radscribe.evaluation.studies import ScoredStudy, finding_names
from radscribe.text.labeler import Labeler
from radscribe.text.wording import without_brackets

METRIC_KEYS = (
    *("bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider"),
    *("f1_micro", "f1_macro", "nktd", "distinct_reports", "side_accuracy"),
    *("unsupported_claims", "contradictions"),
)


@dataclass(frozen=True)
class Scorecard:
    """One system's counts and scores in each bootstrap sample, and the figures that it reports."""

    sums: Tally
    samples: dict[str, Array]
    summary: dict[str, Any]

    def minus(self, other: "Scorecard") -> dict[str, Estimate]:
        return {key: estimate(self.samples[key] - theirs) for key, theirs in other.samples.items()}


def change_in_words(difference: Mapping[str, Estimate]) -> str:
    """A model is better only if AUC or micro-F1 rose beyond chance and the other did not fall.

    A loss in macro-F1 that is beyond chance also counts against it, since rare findings matter.
    """
    names = {"auc": "mean AUC", "f1_micro": "micro-F1", "f1_macro": "macro-F1"}
    figures = {key: difference[key] for key in names if difference.get(key, {}).get("interval")}
    clear = {key for key, f in figures.items() if f["interval"][0] > 0 or f["interval"][1] < 0}
    values = [f["value"] for key, f in figures.items() if key != "f1_macro" or key in clear]
    if not clear - {"f1_macro"}:
        outcome = "is level within chance" if not clear else "differs only in macro-F1"
    elif min(values) < 0 < max(values):
        outcome = "gains in one figure and loses in another"
    else:
        outcome = "is better" if max(values) > 0 else "is worse"
    listed = (f"{names[key]} {with_interval(**f, style=signed)}" for key, f in figures.items())
    return f"{outcome}: {', '.join(listed)}"


def score_systems(
    systems: Mapping[str, Sequence[ScoredStudy]], labeler: Labeler, cache: Path | None = None
) -> tuple[dict[str, Scorecard], list[str]]:
    """Each system's scorecard, and any warnings. A study without a report says nothing."""
    reports = {
        name: [without_brackets(study.report or "") for study in studies]
        for name, studies in systems.items()
    }
    references = [study.reference for study in next(iter(systems.values()))]
    overlaps, warnings = text_tallies(reports, references, cache)
    cards = {
        name: _score(systems[name], reports[name], overlaps[name], labeler) for name in reports
    }
    return cards, warnings


def _score(
    studies: Sequence[ScoredStudy], reports: list[str], overlap: Tally, labeler: Labeler
) -> Scorecard:
    patients, everyone = [study.patient_id for study in studies], np.ones(len(studies))
    tally = findings.finding_tally(studies, finding_names(labeler))
    one_sided, named, right_side = np.array([_side_counts(study) for study in studies]).T
    shares = {
        "side_accuracy": (right_side, one_sided),
        "named_side_accuracy": (right_side, named),
        "side_named_share": (named, one_sided),
        "abnormal_share": (tally["drafted"].max(axis=1), everyone),
        **{key: (faulty, everyone) for key, faulty in wording_tally(reports, labeler).items()},
    }
    counts = overlap | {key: tally[key] for key in ("known", "cases", "drafted", "right")}
    counts |= {key: np.column_stack(share) for key, share in shares.items()}
    distances = [_nktd(a, b.whole_report, labeler) for a, b in zip(reports, studies, strict=True)]
    sums = intervals.resampled(
        counts | {"studies": everyone, "nktd": np.array(distances)}, patients
    )
    in_references = np.count_nonzero(sums["cases"], axis=1)
    samples = text_scores(sums) | {
        "f1_micro": findings.f1_micro(sums),
        "f1_macro": ratio(np.nansum(findings.f1_per_finding(sums), axis=1), in_references, 0),
        "nktd": sums["nktd"] / sums["studies"],
        **{key: ratio(*sums[key].T) for key in shares},
    }
    figures = {key: estimate(scores) for key, scores in samples.items()}
    figures |= {key: intervals.proportion(*share, patients) for key, share in shares.items()}
    if (either := np.maximum(tally["drafted"], tally["cases"]).sum(axis=1)).any():
        figures["f1_micro"] = intervals.f1_estimate(tally["right"].sum(axis=1), either, patients)
    if any(study.probabilities for study in studies):
        auc = mean_auc(studies)
        samples["auc"], figures["auc"] = auc_samples(auc, patients), auc_estimate(auc, patients)
    summary = intervals.flattened(figures) | {
        "distinct_reports": len(set(map(tokenized, reports))),
        "one_sided_findings": int(one_sided.sum()),
        "named_sides": int(named.sum()),
    }
    return Scorecard(sums, samples, summary)


def _side_counts(study: ScoredStudy) -> tuple[int, int, int]:
    """The hits that the reference puts on one side, those with a side, and with the right one."""
    hits = {name for name in study.findings if study.sides.get(name) in ("left", "right")}
    named = hits & study.stated_sides.keys()
    return len(hits), len(named), len(named - study.wrong_sides)


def _nktd(draft: str, reference: str, labeler: Labeler) -> float:
    """Zhou et al., eq. 11: the Hamming distance over the number of labels."""
    drafted, true = (findings.key_terms(labeler.label(text)) for text in (draft, reference))
    return len(drafted ^ true) / (len(labeler.diseases) + len(labeler.patterns))
