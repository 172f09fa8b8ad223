"""What `radscribe validate --json` prints, from the drafted studies."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from radscribe.evaluation.metrics.evaluation import evaluate_alone
from radscribe.evaluation.metrics.pairs import MAX_CHARACTERS, Pairs
from radscribe.evaluation.metrics.subgroups import by_subgroup
from radscribe.site.drift import drift
from radscribe.site.figures import figures
from radscribe.site.studies import SiteStudy
from radscribe.text.labeler import Labeler
from radscribe.text.tokenization import metric_tokens


def summarise(studies: Sequence[SiteStudy], labeler: Labeler) -> dict[str, Any]:
    result = figures(studies)
    result["no_report_reasons"] = dict(
        Counter(study.reason for study in studies if study.report is None).most_common()
    )
    result["subgroups"] = by_subgroup(
        lambda attribute: [getattr(study, attribute) for study in studies],
        lambda rows: figures([studies[row] for row in rows]),
    )
    result["drift"] = None
    if months := sorted({study.month for study in studies if study.month}):
        result["drift"] = drift(studies)
        result["subgroups"]["month"] = [
            {"group": month} | figures([study for study in studies if study.month == month])
            for month in months
        ]
    return result | {"text": _text_metrics(studies, labeler)}


def _text_metrics(studies: Sequence[SiteStudy], labeler: Labeler) -> dict[str, Any] | None:
    """A study without a report is scored as saying nothing."""
    reported = [study for study in studies if metric_tokens(study.reference or "")]
    reported.sort(key=lambda study: study.study_id)
    pairs = Pairs(
        study_ids=[study.study_id for study in reported],
        patients=[study.patient_id for study in reported],
        drafts=[study.report or "" for study in reported],
        references=[(study.reference or "")[:MAX_CHARACTERS] for study in reported],
        whole_reports=[study.whole_report or "" for study in reported],
    )
    return evaluate_alone(pairs, labeler) if reported else None
