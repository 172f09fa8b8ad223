"""The evaluation of any system's drafts against references."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from radscribe.evaluation.metrics import baselines, verdict
from radscribe.evaluation.metrics.findings import finding_names
from radscribe.evaluation.metrics.overlap import tokenized
from radscribe.evaluation.metrics.pairs import Pairs, join_sections
from radscribe.evaluation.metrics.scorecard import describe_references, score_systems
from radscribe.text.labeler import Labeler

COMPARED = (
    ("model", "teacher"),
    ("model", "supervised"),
    ("student", "supervised"),
    ("student", "teacher"),
    ("teacher", "supervised"),
)


def evaluate(predictions: Mapping[str, str], references: Mapping[str, str]) -> dict[str, Any]:
    """Score drafts against references, each a mapping from study id to report.

    The result is what `radscribe evaluate --json` prints: the metric keys at the top level, then
    `intervals`, `baselines`, `findings`, `verdict` and `warnings`. Raises `InputError` unless
    both mappings have the same ids.
    """
    return evaluate_alone(join_sections(predictions, references), Labeler())


def evaluate_alone(pairs: Pairs, labeler: Labeler) -> dict[str, Any]:
    """With no training data at hand, the constant report is picked among the references."""
    constant = baselines.rank_constants(pairs.references, pairs.references)[0]
    return evaluate_beside(pairs, {"constant": [constant] * len(pairs.drafts)}, labeler)


def evaluate_beside(
    pairs: Pairs,
    baseline_drafts: Mapping[str, Sequence[str]],
    labeler: Labeler,
    models: Mapping[str, Sequence[str]] | None = None,
    cache: Path | None = None,
) -> dict[str, Any]:
    """Score the drafts, their shuffle, the given baselines and a run's other `models`.

    `differences` has the paired differences between those models, such as "student-supervised".
    """
    whole_reports = pairs.whole_reports
    shuffled = baselines.shuffled(pairs.drafts, whole_reports, labeler)
    controls = {**baseline_drafts, "shuffled": shuffled}
    systems = {"model": pairs.drafts, **(models or {}), **controls}
    cards, no_meteor = score_systems(
        systems, pairs.references, pairs.patients, labeler, whole_reports, cache
    )
    model = cards["model"]
    result = {
        **model.summary(),
        "studies": len(pairs.drafts),
        "patients": len(set(pairs.patients)),
        "references": describe_references(pairs.references, whole_reports, labeler),
        "baselines": {name: cards[name].summary() for name in controls},
        "above_shuffle": model.above_shuffle(),
        "above_baselines": {
            name: {key: change[key] for key in ("f1_micro", "bleu_4")}
            for name, change in ((name, model.minus(cards[name])) for name in baseline_drafts)
        },
        "findings": model.per_finding(finding_names(labeler)),
    }
    if models:
        result["models"] = {name: cards[name].summary() for name in models}
        result["differences"] = {
            f"{first}-{second}": cards[first].minus(cards[second])
            for first, second in COMPARED
            if first in cards and second in cards
        }

    warnings = list(verdict.warnings(result))
    if empty := sum(not tokenized(draft) for draft in pairs.drafts):
        warnings.append(
            f"Empty drafts are scored as saying nothing: {empty} of {len(pairs.drafts)}."
        )
    if len(set(map(tokenized, pairs.references))) == 1:
        warnings.append(
            "CIDEr is 0 and says nothing here. It weighs each n-gram by its rarity among the "
            "references, so it needs at least two different references."
        )
    if no_meteor:
        warnings.append(no_meteor)
    return {
        **result,
        "beats_shuffle": verdict.beats_shuffle(result),
        "verdict": verdict.verdict(result),
        "matched_baselines": verdict.matched_baselines(result),
        "warnings": warnings,
    }
