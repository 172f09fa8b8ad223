"""The evaluation of any system's drafts against references."""

from collections.abc import Mapping, Sequence
from typing import Any

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics import baselines, findings
from radscribe.evaluation.metrics.accuracy import accuracy
from radscribe.evaluation.metrics.edits import edit_summary
from radscribe.evaluation.metrics.intervals import estimate
from radscribe.evaluation.metrics.overlap import tokenized
from radscribe.evaluation.metrics.pairs import join_sections
from radscribe.evaluation.metrics.scorecard import Scorecard, score_systems
from radscribe.evaluation.metrics.wording import wording_tally
from radscribe.evaluation.studies import ScoredStudy, with_reports
from radscribe.evaluation.templating import BASELINES, sentence, sentences
from radscribe.text.labeler import Labeler


def evaluate(predictions: Mapping[str, str], references: Mapping[str, str]) -> dict[str, Any]:
    """Score drafts against references, each a mapping from study id to report.

    The result is what `radscribe evaluate --json` prints: the metric keys at the top level, then
    `intervals`, `baselines`, `findings`, `edits`, `verdict` and `warnings`. Raises `InputError`
    unless both mappings have the same ids.
    """
    return evaluate_pairs(join_sections(predictions, references), Labeler())


def evaluate_pairs(pairs: Sequence[Row], labeler: Labeler) -> dict[str, Any]:
    studies = [
        ScoredStudy.from_row(row, labeler).with_draft(row["draft"], labeler) for row in pairs
    ]
    return evaluate_alone(studies, labeler) | {"edits": edit_summary(studies, labeler)}


def evaluate_alone(studies: Sequence[ScoredStudy], labeler: Labeler) -> dict[str, Any]:
    """With no training data at hand, the constant report is picked among the references."""
    references = [study.reference for study in studies]
    constant = baselines.rank_constants(references, references)[0]
    systems = {
        "model": studies,
        "constant": with_reports(studies, [constant] * len(studies), labeler),
        "shuffled": with_reports(studies, baselines.shuffled(studies, labeler), labeler),
    }
    return against_baselines(*score_systems(systems, labeler), studies, labeler)


def against_baselines(
    cards: Mapping[str, Scorecard],
    warnings: list[str],
    studies: Sequence[ScoredStudy],
    labeler: Labeler,
) -> dict[str, Any]:
    """The evaluation of the card "model", beside those of the cards that are baselines."""
    model, figures = cards["model"], accuracy(studies)
    controls = {name: card for name, card in cards.items() if name in BASELINES}
    references = [study.reference for study in studies]
    result: dict[str, Any] = {
        **model.summary,
        **{key: figures[key] for key in ("studies", "patients", "precision", "recall")},
        "references": {
            "distinct_reports": len(set(map(tokenized, references))),
            "abnormal_share": figures["abnormal_studies"] / len(studies),
            **{key: float(n.mean()) for key, n in wording_tally(references, labeler).items()},
        },
        "baselines": {name: card.summary for name, card in controls.items()},
        "above_shuffle": estimate(findings.lead_over_shuffle(model.sums)),
        "above_baselines": {
            name: {key: model.minus(card)[key] for key in ("f1_micro", "bleu_4")}
            for name, card in controls.items()
            if name != "shuffled"
        },
        "findings": [row for row in figures["findings"] if row["cases"] or row["drafted"]],
    }
    result["beats_shuffle"] = result["above_shuffle"]["interval"][0] > 0
    empty = sum(not tokenized(study.report or "") for study in studies)
    return result | {
        "verdict": sentence("verdict", result),
        "matched_baselines": sentences("matched_baselines", result),
        "warnings": sentences("warnings", result, empty) + warnings,
    }
