"""Two models' drafts of the same studies, scored side by side."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from radscribe.evaluation.metrics.findings import f1_per_finding
from radscribe.evaluation.metrics.intervals import estimate
from radscribe.evaluation.metrics.scorecard import Scorecard, change_in_words, score_systems
from radscribe.evaluation.metrics.tally import MIN_CASES
from radscribe.evaluation.studies import ScoredStudy, finding_names
from radscribe.evaluation.templating import sentence
from radscribe.text.labeler import Labeler
from radscribe.text.tokenization import metric_tokens

CHANGED_DRAFTS = 10


def compare_drafts(
    a: Sequence[ScoredStudy], b: Sequence[ScoredStudy], labeler: Labeler
) -> dict[str, Any]:
    """Every difference is B minus A, with an interval from the same resamples of patients."""
    shared = a[0].probabilities.keys() & b[0].probabilities.keys()
    systems = {
        name: [replace(s, probabilities={f: s.probabilities[f] for f in shared}) for s in studies]
        for name, studies in (("a", a), ("b", b))
    }
    cards, warnings = score_systems(systems, labeler)
    differences, changed = cards["b"].minus(cards["a"]), _changed_drafts(a, b)
    result = {
        "studies": len(a),
        "patients": len({study.patient_id for study in a}),
        **{key: cards[key].summary | {"collapsed": _is_collapsed(systems[key])} for key in cards},
        "differences": differences,
        "findings": _by_finding(cards["a"], cards["b"], finding_names(labeler)),
        "drafts_changed": len(changed),
        "most_changed": changed[:CHANGED_DRAFTS],
        "warnings": warnings,
    }
    return {
        "verdict": sentence("comparison_verdict", result, change_in_words(differences))
    } | result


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


def _changed_drafts(a: Sequence[ScoredStudy], b: Sequence[ScoredStudy]) -> list[dict[str, Any]]:
    """The drafts that differ, ordered by how many findings changed and then by their wording."""
    rows = [
        {
            "study_id": after.study_id,
            "added": sorted({*after.findings} - {*before.findings}),
            "removed": sorted({*before.findings} - {*after.findings}),
            "a": before.report,
            "b": after.report,
            "reference": after.whole_report,
        }
        for before, after in zip(a, b, strict=True)
        if before.report != after.report
    ]

    def likeness(row: dict[str, Any]) -> tuple[int, float]:
        wording = SequenceMatcher(None, metric_tokens(row["a"]), metric_tokens(row["b"])).ratio()
        return -len(row["added"] + row["removed"]), wording

    return sorted(rows, key=likeness)


def _is_collapsed(studies: Sequence[ScoredStudy]) -> bool:
    """Whether the drafts' findings never vary, although the references' do."""
    drafted, true = ({frozenset(getattr(s, key)) for s in studies} for key in ("findings", "cases"))
    return len(drafted) == 1 < len(true)
