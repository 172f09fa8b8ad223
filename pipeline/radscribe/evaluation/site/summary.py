"""What `radscribe validate --json` prints, from the drafted studies."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from radscribe.evaluation.metrics import subgroups
from radscribe.evaluation.metrics.evaluation import evaluate_alone
from radscribe.evaluation.metrics.pairs import MAX_CHARACTERS, join
from radscribe.evaluation.site.drift import drift
from radscribe.evaluation.site.figures import figures
from radscribe.evaluation.site.studies import SiteStudy
from radscribe.text.labeler import Labeler
from radscribe.text.tokenization import metric_tokens


def summarise(studies: Sequence[SiteStudy], labeler: Labeler) -> dict[str, Any]:
    result = figures(studies)
    result["no_report_reasons"] = dict(
        Counter(study.reason for study in studies if study.report is None).most_common()
    )
    result["subgroups"] = {}
    for attribute in subgroups.ATTRIBUTES:
        values = [getattr(study, attribute) for study in studies]
        if any(value is not None for value in values):
            result["subgroups"][attribute] = [
                {"group": group} | figures([studies[row] for row in rows])
                for group, rows in subgroups.groups(attribute, values).items()
            ]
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
    references = {
        study.study_id: study.reference[:MAX_CHARACTERS]
        for study in studies
        if study.reference and metric_tokens(study.reference)
    }
    if not references:
        return None
    drafts = {one.study_id: one.report or "" for one in studies if one.study_id in references}
    patients = {study.study_id: study.patient_id for study in studies}
    pairs = join(drafts, references, patients)
    whole = {study.study_id: study.whole_report or "" for study in studies}
    pairs = replace(pairs, whole_reports=[whole[study_id] for study_id in pairs.study_ids])
    return evaluate_alone(pairs, labeler)
