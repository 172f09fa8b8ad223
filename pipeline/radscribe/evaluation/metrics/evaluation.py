"""The evaluation of any system's drafts against references."""

from collections.abc import Mapping
from typing import Any

from radscribe.evaluation.metrics import baselines, findings, verdict
from radscribe.evaluation.metrics.bootstrap import estimate
from radscribe.evaluation.metrics.overlap import tokenized
from radscribe.evaluation.metrics.pairs import Pairs, join_sections
from radscribe.evaluation.metrics.scorecard import Scorecard, score_systems
from radscribe.evaluation.metrics.wording import wording_tally
from radscribe.text.labeler import Labeler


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
    systems = {
        "model": pairs.drafts,
        "constant": [constant] * len(pairs.drafts),
        "shuffled": baselines.shuffled(pairs.drafts, pairs.whole_reports, labeler),
    }
    return against_baselines(*score_systems(systems, {}, pairs, labeler), pairs, labeler)


def against_baselines(
    cards: Mapping[str, Scorecard], warnings: list[str], pairs: Pairs, labeler: Labeler
) -> dict[str, Any]:
    """The evaluation of the card "model", beside those of the cards that are baselines."""
    model = cards["model"]
    controls = {name: card for name, card in cards.items() if name in verdict.BASELINES}
    faults = wording_tally(pairs.references, labeler)
    result = {
        **model.summary(),
        "studies": len(pairs.drafts),
        "patients": len(set(pairs.patients)),
        "references": {
            "distinct_reports": len(set(map(tokenized, pairs.references))),
            "abnormal_share": float(model.tally["cases"].any(axis=1).mean()),
            **{key: float(counts.mean()) for key, counts in faults.items()},
        },
        "baselines": {name: card.summary() for name, card in controls.items()},
        "above_shuffle": estimate(findings.lead_over_shuffle(model.sums)),
        "above_baselines": {
            name: {key: model.minus(card)[key] for key in ("f1_micro", "bleu_4")}
            for name, card in controls.items()
            if name != "shuffled"
        },
        "findings": model.per_finding(findings.finding_names(labeler)),
    }
    judgement = verdict.judge(result, pairs.drafts)
    return result | judgement | {"warnings": judgement["warnings"] + warnings}
