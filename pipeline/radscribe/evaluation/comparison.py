"""Two models' drafts of the same studies, scored side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from radscribe.core.schemas import Row
from radscribe.evaluation.formats import number, signed, span
from radscribe.evaluation.metrics.bootstrap import estimate
from radscribe.evaluation.metrics.classifier import mean_auc_samples
from radscribe.evaluation.metrics.findings import f1_per_finding, finding_names, label_all
from radscribe.evaluation.metrics.scorecard import MIN_CASES, Scorecard, score_systems
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import whole_report
from radscribe.text.tokenization import metric_tokens

CHANGED_DRAFTS = 10


@dataclass(frozen=True)
class Drafts:
    reports: Sequence[str]
    probabilities: Sequence[Mapping[str, float]]


def compare_drafts(
    studies: Sequence[Row], a: Drafts, b: Drafts, labeler: Labeler
) -> dict[str, Any]:
    """Every difference is B minus A, with an interval from the same resamples of patients."""
    references, patients = ([study[key] for study in studies] for key in ("report", "patient_id"))
    whole_reports = list(map(whole_report, studies))
    systems = {"a": a.reports, "b": b.reports}
    cards, no_meteor = score_systems(systems, references, patients, labeler, whole_reports)
    scores = {name: card.summary() for name, card in cards.items()}
    differences = cards["b"].minus(cards["a"])

    shared, aucs = set().union(*a.probabilities) & set().union(*b.probabilities), {}
    for name, drafts in (("a", a), ("b", b)):
        # An image that gets no report has no probabilities, and ranks last.
        probabilities = [{key: one.get(key, 0) for key in shared} for one in drafts.probabilities]
        aucs[name] = mean_auc_samples(probabilities, whole_reports, patients, labeler)
        auc = estimate(aucs[name])
        scores[name]["auc"], scores[name]["intervals"]["auc"] = auc["value"], auc["interval"]
    differences["auc"] = estimate(aucs["b"] - aucs["a"])

    changed = _changed_drafts(studies, a.reports, b.reports, labeler)
    for name, card in cards.items():
        scores[name]["collapsed"] = _is_collapsed(card)
    collapsed = [
        f"{name.upper()} has collapsed: it reports the same findings, or none, for every study."
        for name in cards
        if scores[name]["collapsed"]
    ]
    verdict = _verdict(differences, len(set(patients)), len(changed), len(collapsed) == 1)
    return {
        "verdict": " ".join([*collapsed, verdict]),
        "studies": len(studies),
        "patients": len(set(patients)),
        **scores,
        "differences": differences,
        "findings": _by_finding(cards["a"], cards["b"], finding_names(labeler)),
        "drafts_changed": len(changed),
        "most_changed": changed[:CHANGED_DRAFTS],
        "warnings": [no_meteor] if no_meteor else [],
    }


def _by_finding(a: Scorecard, b: Scorecard, names: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each finding that a reference or a draft reports, commonest first."""
    cases, f1_a, f1_b = a.sums["cases"], f1_per_finding(a.sums), f1_per_finding(b.sums)
    occurs = cases + a.sums["drafted"] + b.sums["drafted"] > 0
    change = np.where(occurs, f1_b - f1_a, np.nan)
    return [
        {
            "finding": names[i],
            "cases": int(cases[0, i]),
            "drafted_a": int(a.sums["drafted"][0, i]),
            "drafted_b": int(b.sums["drafted"][0, i]),
            "f1_a": float(f1_a[0, i]),
            "f1_b": float(f1_b[0, i]),
            "difference": estimate(change[:, i]),
            "too_few": bool(cases[0, i] < MIN_CASES),
        }
        for i in np.argsort(-cases[0], kind="stable")
        if occurs[0, i]
    ]


def _changed_drafts(
    studies: Sequence[Row], a: Sequence[str], b: Sequence[str], labeler: Labeler
) -> list[dict[str, Any]]:
    """The drafts that differ, ordered by how many findings changed and then by their wording."""
    rows = []
    for study, *drafts in zip(studies, a, b, strict=True):
        if drafts[0] == drafts[1]:
            continue
        before, after = (labels.found for labels in label_all(drafts, labeler))
        similarity = SequenceMatcher(
            None, metric_tokens(drafts[0]), metric_tokens(drafts[1])
        ).ratio()
        row = {
            "study_id": study["study_id"],
            "added": sorted(after - before),
            "removed": sorted(before - after),
            "a": drafts[0],
            "b": drafts[1],
            "reference": whole_report(study),
        }
        rows.append(((-len(before ^ after), similarity), row))
    return [row for _, row in sorted(rows, key=lambda ranked: ranked[0])]


def _is_collapsed(card: Scorecard) -> bool:
    """Whether the drafts' findings never vary, although the references' do."""
    studies = card.sums["studies"][0]
    drafted, cases = (np.isin(card.sums[key][0], (0, studies)) for key in ("drafted", "cases"))
    return bool(drafted.all() and not cases.all())


def _verdict(
    differences: Mapping[str, Any], patients: int, changed: int, one_collapsed: bool
) -> str:
    f1, auc = differences["f1_micro"], differences["auc"]
    if not changed:
        return "A and B write the same draft for every study."
    figure = f"micro F1 changes by {number(f1['value'])}"
    outcome = "From A to B" if one_collapsed else "A and B cannot be told apart by their findings"
    if patients < MIN_CASES:  # Resampling so few gives intervals that are far too narrow.
        return f"On too few patients ({patients}) for an interval, {figure}."
    if direction := _direction(f1):
        outcome = f"B reports findings {direction} than A"
    elif direction := _direction(auc):
        outcome = f"B ranks the studies {direction} than A (mean AUC {signed(auc['value'])})"
    return f"{outcome}: {figure} (95% interval {span(f1['interval'])})."


def _direction(difference: Mapping[str, Any]) -> str | None:
    low, high = difference["interval"] or (0, 0)
    return "better" if low > 0 else "worse" if high < 0 else None
