"""Every metric, with its interval, for several systems on the same studies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from radscribe.evaluation.metrics import findings
from radscribe.evaluation.metrics.bootstrap import bootstrap, estimate, interval, resampled
from radscribe.evaluation.metrics.overlap import text_scores, text_tallies, tokenized
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.evaluation.metrics.probabilities import weighted_auc
from radscribe.evaluation.metrics.tally import Array, Tally, defined_mean, plain, ratio
from radscribe.evaluation.metrics.wording import wording_tally
from radscribe.text.labeler import Labeler

METRIC_KEYS = (
    *("bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider"),
    *("f1_micro", "f1_macro", "nktd", "distinct_reports", "side_accuracy"),
    *("unsupported_claims", "contradictions"),
)

# With fewer cases than this, one study moves a finding's recall by more than 0.1.
MIN_CASES = 10

Probabilities = Sequence[Mapping[str, float]]


@dataclass(frozen=True)
class Scorecard:
    """One system's counts for each study, and their sums and scores in each bootstrap sample."""

    tally: Tally
    sums: Tally
    samples: dict[str, Array]
    distinct_reports: int

    def summary(self) -> dict[str, Any]:
        return {
            **{key: plain(scores[0]) for key, scores in self.samples.items()},
            "distinct_reports": self.distinct_reports,
            "one_sided_findings": int(self.sums["one_sided"][0]),
            "named_sides": int(self.sums["named_side"][0]),
            "intervals": {key: interval(scores) for key, scores in self.samples.items()},
        }

    def minus(self, other: "Scorecard") -> dict[str, dict[str, Any]]:
        return {key: estimate(self.samples[key] - theirs) for key, theirs in other.samples.items()}

    def per_finding(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """A row for each finding that a reference or a draft reports, commonest first."""
        cases, drafted, right = (self.sums[key][0] for key in ("cases", "drafted", "right"))
        f1 = findings.f1_per_finding(self.sums)
        return [
            {
                "finding": names[i],
                "cases": int(cases[i]),
                "drafted": int(drafted[i]),
                "right": int(right[i]),
                "precision": plain(ratio(right, drafted)[i]),
                "recall": plain(ratio(right, cases)[i]),
                "f1": plain(f1[0, i]),
                "f1_interval": interval(f1[:, i]),
                "too_few": bool(cases[i] < MIN_CASES),
            }
            for i in np.argsort(-cases, kind="stable")
            if cases[i] or drafted[i]
        ]


def score_systems(
    systems: Mapping[str, Sequence[str]],
    probabilities: Mapping[str, Probabilities],
    pairs: Pairs,
    labeler: Labeler,
    cache: Path | None = None,
) -> tuple[dict[str, Scorecard], list[str]]:
    """Each system's scorecard, with `auc` if it has `probabilities`, and any warnings."""
    truth = findings.label_all(pairs.whole_reports, labeler)
    of_texts, warnings = text_tallies(systems, pairs.references, cache)
    cards = {}
    for name, drafts in systems.items():
        tally = findings.finding_tally(findings.label_all(drafts, labeler), truth, labeler)
        faults = wording_tally(drafts, labeler)
        sums = resampled(of_texts[name] | tally | faults, pairs.patients)
        samples = text_scores(sums) | findings.finding_scores(sums)
        samples |= {key: sums[key] / sums["studies"] for key in faults}
        if name in probabilities:
            samples["auc"] = _mean_auc(probabilities[name], tally["cases"], pairs.patients, labeler)
        cards[name] = Scorecard(tally, sums, samples, len(set(map(tokenized, drafts))))
    return cards, warnings


def _mean_auc(
    probabilities: Probabilities, cases: Array, patients: Sequence[str], labeler: Labeler
) -> Array:
    """In each sample, the mean over the findings that have enough cases to judge."""
    judged = [
        (np.array([study[name] for study in probabilities]), ill)
        for name, ill in zip(findings.finding_names(labeler), cases.T > 0, strict=True)
        if ill.sum() >= MIN_CASES and all(name in study for study in probabilities)
    ]

    def mean(weights: Array) -> Array:
        aucs = [weighted_auc(scores, ill, weights) for scores, ill in judged]
        return defined_mean(np.reshape(aucs, (-1, len(weights))).T)

    return bootstrap(mean, patients)
