"""Every metric, with its interval, for several systems on the same studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radscribe.evaluation.metrics import findings
from radscribe.evaluation.metrics.bootstrap import estimate, interval, resampled
from radscribe.evaluation.metrics.overlap import text_scores, text_tallies, tokenized
from radscribe.evaluation.metrics.tally import Array, Tally, plain, ratio
from radscribe.evaluation.metrics.wording import wording_scores, wording_tally
from radscribe.text.labeler import Labeler

METRIC_KEYS = (
    *("bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider"),
    *("f1_micro", "f1_macro", "nktd", "distinct_reports", "side_accuracy"),
    *("unsupported_claims", "contradictions"),
)
# These describe a system's drafts, and are left out of `reports/metrics.json`.
DIAGNOSTIC_KEYS = (
    *("named_side_accuracy", "side_named_share", "abnormal_share"),
    *("repeated_sentences", "broken_sentences", "history_share"),
)

# With fewer cases than this, one study moves a finding's recall by more than 0.1.
MIN_CASES = 10


@dataclass(frozen=True)
class Scorecard:
    """One system's summed counts: over all studies in sample 0, then over each resample."""

    sums: Tally
    distinct_reports: int

    def samples(self) -> dict[str, Array]:
        return (
            text_scores(self.sums) | findings.finding_scores(self.sums) | wording_scores(self.sums)
        )

    def summary(self) -> dict[str, Any]:
        samples = self.samples()
        values = {key: plain(scores[0]) for key, scores in samples.items()}
        values["distinct_reports"] = self.distinct_reports
        keys = (*METRIC_KEYS, *DIAGNOSTIC_KEYS)
        return {
            **{key: values[key] for key in keys},
            "one_sided_findings": int(self.sums["one_sided"][0]),
            "named_sides": int(self.sums["named_side"][0]),
            "intervals": {key: interval(samples[key]) for key in keys if key in samples},
        }

    def minus(self, other: "Scorecard") -> dict[str, dict[str, Any]]:
        """Paired differences: both systems are scored on the same resamples."""
        theirs = other.samples()
        return {key: estimate(ours - theirs[key]) for key, ours in self.samples().items()}

    def above_shuffle(self) -> dict[str, Any]:
        return estimate(findings.f1_micro(self.sums) - findings.shuffled_f1_micro(self.sums))

    def per_finding(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """A row for each finding that a reference or a draft reports, commonest first."""
        cases, drafted, right = (self.sums[key][0] for key in ("cases", "drafted", "right"))
        precision, recall = ratio(right, drafted, np.nan), ratio(right, cases, np.nan)
        f1 = findings.f1_per_finding(self.sums)
        f1[self.sums["cases"] + self.sums["drafted"] == 0] = np.nan
        return [
            {
                "finding": names[i],
                "cases": int(cases[i]),
                "drafted": int(drafted[i]),
                "right": int(right[i]),
                "precision": plain(precision[i]),
                "recall": plain(recall[i]),
                "f1": plain(f1[0, i]),
                "f1_interval": interval(f1[:, i]),
                "too_few": bool(cases[i] < MIN_CASES),
            }
            for i in np.argsort(-cases, kind="stable")
            if cases[i] or drafted[i]
        ]


def score_systems(
    systems: Mapping[str, Sequence[str]],
    references: Sequence[str],
    patients: Sequence[str],
    labeler: Labeler,
    whole_reports: Sequence[str],
    cache: Path | None = None,
) -> tuple[dict[str, Scorecard], str | None]:
    """Each system's scorecard, and the reason if they lack METEOR.

    Wording is compared with the `references`. The true findings are those of the `whole_reports`,
    where the references are only a section of them.
    """
    unique = list(dict.fromkeys(tuple(drafts) for drafts in systems.values()))
    truth = findings.label_all(whole_reports, labeler)
    of_texts, no_meteor = text_tallies(unique, references, cache)
    cards = {}
    for drafts, tally in zip(unique, of_texts, strict=True):
        tally |= findings.finding_tally(findings.label_all(drafts, labeler), truth, labeler)
        tally |= wording_tally(drafts, labeler)
        cards[drafts] = Scorecard(resampled(tally, patients), len(set(map(tokenized, drafts))))
    return {name: cards[tuple(drafts)] for name, drafts in systems.items()}, no_meteor


def describe_references(
    references: Sequence[str], whole_reports: Sequence[str], labeler: Labeler
) -> dict[str, float]:
    """The references' own values of the metrics that need no second report to compare with."""
    faults = wording_tally(references, labeler)
    abnormal = [bool(labels.found) for labels in findings.label_all(whole_reports, labeler)]
    return {
        "distinct_reports": len({tokenized(report) for report in references}),
        "abnormal_share": float(np.mean(abnormal)),
        **{key: float(counts.mean()) for key, counts in faults.items()},
    }
