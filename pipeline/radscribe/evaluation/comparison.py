"""Two models' drafts of the same studies, scored side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from radscribe.core.schemas import Row
from radscribe.evaluation.formats import number, signed, span
from radscribe.evaluation.metrics.bootstrap import estimate
from radscribe.evaluation.metrics.findings import f1_per_finding, finding_names
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.evaluation.metrics.scorecard import MIN_CASES, Scorecard, score_systems
from radscribe.text.labeler import Labeler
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
    pairs = Pairs.of(studies, b.reports)
    shared = set().union(*a.probabilities) & set().union(*b.probabilities)
    # An image that gets no report has no probabilities, and ranks last.
    probabilities = {
        name: [{key: study.get(key, 0) for key in shared} for study in drafts.probabilities]
        for name, drafts in (("a", a), ("b", b))
    }
    cards, warnings = score_systems({"a": a.reports, "b": b.reports}, probabilities, pairs, labeler)
    differences, patients = cards["b"].minus(cards["a"]), len(set(pairs.patients))
    changed = _changed_drafts(a.reports, pairs, labeler)
    collapsed = [name for name, card in cards.items() if _is_collapsed(card)]
    notes = [
        f"{name.upper()} has collapsed: it reports the same findings, or none, for every study."
        for name in collapsed
    ]
    verdict = _verdict(differences, patients, len(changed), len(collapsed) == 1)
    return {
        "verdict": " ".join([*notes, verdict]),
        "studies": len(studies),
        "patients": patients,
        **{name: card.summary() | {"collapsed": name in collapsed} for name, card in cards.items()},
        "differences": differences,
        "findings": _by_finding(cards["a"], cards["b"], finding_names(labeler)),
        "drafts_changed": len(changed),
        "most_changed": changed[:CHANGED_DRAFTS],
        "warnings": warnings,
    }


def _by_finding(a: Scorecard, b: Scorecard, names: Sequence[str]) -> list[dict[str, Any]]:
    """A row for each finding that a reference or a draft reports, commonest first."""
    cases = a.sums["cases"]
    f1_a, f1_b = (np.nan_to_num(f1_per_finding(card.sums)) for card in (a, b))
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


def _changed_drafts(earlier: Sequence[str], pairs: Pairs, labeler: Labeler) -> list[dict[str, Any]]:
    """The drafts that differ, ordered by how many findings changed and then by their wording."""
    rows = []
    for i, (a, b) in enumerate(zip(earlier, pairs.drafts, strict=True)):
        if a == b:
            continue
        before, after = labeler.label(a).found, labeler.label(b).found
        similarity = SequenceMatcher(None, metric_tokens(a), metric_tokens(b)).ratio()
        row = {
            "study_id": pairs.study_ids[i],
            "added": sorted(after - before),
            "removed": sorted(before - after),
            "a": a,
            "b": b,
            "reference": pairs.whole_reports[i],
        }
        rows.append(((-len(before ^ after), similarity), row))
    return [row for _, row in sorted(rows, key=lambda ranked: ranked[0])]


def _is_collapsed(card: Scorecard) -> bool:
    """Whether the drafts' findings never vary, although the references' do."""
    return bool(np.ptp(card.tally["cases"], 0).any() and not np.ptp(card.tally["drafted"], 0).any())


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
