"""Every metric, with its interval, for several systems on the same studies."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np

from radscribe.evaluation.metrics import findings
from radscribe.evaluation.metrics.bootstrap import estimate, interval, resampled
from radscribe.evaluation.metrics.meteor import MeteorUnavailable, meteor, meteor_counts
from radscribe.evaluation.metrics.overlap import overlap_scores, overlap_tally, tokenized
from radscribe.evaluation.metrics.sides import SIDE_KEYS, side_scores, side_tally
from radscribe.evaluation.metrics.tally import Array, Tally, plain, ratio
from radscribe.evaluation.metrics.wording import wording_scores, wording_tally
from radscribe.text.labeler import Labeler

METRIC_KEYS = (
    *("bleu_1", "bleu_2", "bleu_3", "bleu_4", "meteor", "rouge_l", "cider"),
    *("f1_micro", "f1_macro", "nktd", "distinct_reports", "side_accuracy"),
    *("unsupported_claims", "contradictions"),
)
# These describe a system's drafts, and are left out of `reports/metrics.json`.
DIAGNOSTIC_KEYS = (*SIDE_KEYS, "abnormal_share", "repeated_sentences", "history_share")

# With fewer cases than this, one study moves a finding's recall by more than 0.1.
MIN_CASES = 10


@dataclass(frozen=True)
class Scorecard:
    """One system's summed counts: over all studies in sample 0, then over each resample."""

    sums: Tally
    distinct_reports: int

    def samples(self) -> dict[str, Array]:
        unscored = np.full(len(self.sums["studies"]), np.nan)
        return {
            **overlap_scores(self.sums),
            "meteor": meteor(self.sums["meteor"]) if "meteor" in self.sums else unscored,
            **findings.finding_scores(self.sums),
            **side_scores(self.sums),
            **wording_scores(self.sums),
        }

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
) -> tuple[dict[str, Scorecard], str | None]:
    """Each system's scorecard, and the reason if they lack METEOR."""
    unique = list(dict.fromkeys(tuple(drafts) for drafts in systems.values()))
    texts = list(dict.fromkeys(chain(references, *unique)))
    tokens = {text: tokenized(text) for text in texts}
    reference_tokens = [tokens[text] for text in references]
    draft_tokens = [[tokens[text] for text in drafts] for drafts in unique]

    no_meteor = None
    with ThreadPoolExecutor(1) as background:  # METEOR runs in Java, beside the other metrics.
        aligned = background.submit(
            meteor_counts, list(chain(*draft_tokens)), reference_tokens * len(unique)
        )
        labels = dict(zip(texts, findings.label_all(texts, labeler), strict=True))
        truth = [labels[text] for text in references]
        tallies = [
            {
                **overlap_tally(words, reference_tokens),
                **findings.finding_tally([labels[text] for text in drafts], truth, labeler),
                **side_tally([labels[text] for text in drafts], truth),
                **wording_tally(drafts, labeler),
            }
            for drafts, words in zip(unique, draft_tokens, strict=True)
        ]
        try:
            for tally, counts in zip(tallies, np.split(aligned.result(), len(unique)), strict=True):
                tally["meteor"] = counts
        except MeteorUnavailable as reason:
            no_meteor = f"METEOR is not scored: {reason}."

    cards = {
        drafts: Scorecard(resampled(tally, patients), len(set(words)))
        for drafts, tally, words in zip(unique, tallies, draft_tokens, strict=True)
    }
    return {name: cards[tuple(drafts)] for name, drafts in systems.items()}, no_meteor


def describe_references(references: Sequence[str], labeler: Labeler) -> dict[str, float]:
    """The references' own values of the metrics that need no second report to compare with."""
    faults = wording_tally(references, labeler)
    abnormal = [bool(labels.found) for labels in findings.label_all(references, labeler)]
    return {
        "distinct_reports": len({tokenized(report) for report in references}),
        "abnormal_share": float(np.mean(abnormal)),
        **{key: float(counts.mean()) for key, counts in faults.items()},
    }
