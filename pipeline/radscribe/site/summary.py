"""What `radscribe validate` prints, from the drafted studies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from radscribe.evaluation.metrics.accuracy import accuracy
from radscribe.evaluation.metrics.edits import edit_summary
from radscribe.evaluation.metrics.evaluation import against_baselines
from radscribe.evaluation.metrics.pairs import MAX_CHARACTERS
from radscribe.evaluation.metrics.subgroups import subgroup_analysis
from radscribe.evaluation.studies import ScoredStudy
from radscribe.site.drift import drift
from radscribe.text.labeler import Labeler
from radscribe.text.tokenization import metric_tokens

TEMPLATES = Path(__file__).with_name("templates")


def summarise(studies: Sequence[ScoredStudy], labeler: Labeler, name: str) -> dict[str, Any]:
    """`name` is that of the data."""
    dates = sorted(str(date) for study in studies if (date := study.month or study.year))
    reasons = Counter(study.reason for study in studies if study.report is None)
    reported = [
        replace(study, reference=study.reference[:MAX_CHARACTERS])
        for study in sorted(studies, key=lambda study: study.study_id)
        if metric_tokens(study.reference)
    ]
    return accuracy(studies) | {
        "data": {
            "name": name,
            "period": [dates[0], dates[-1]] if dates else None,
            "with_report": sum(bool(study.whole_report) for study in studies),
            "with_given_labels": sum(study.has_given_labels for study in studies),
        },
        "no_report_reasons": dict(reasons.most_common()),
        "edits": edit_summary(studies, labeler),
        **subgroup_analysis(studies),
        "drift": drift(studies) if any(study.month for study in studies) else None,
        "text": against_baselines({"model": reported}, labeler)[0] if reported else None,
    }
