"""What a draft costs its reader: the sentences to change before it says what the reference does."""

from collections.abc import Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from radscribe.evaluation.metrics.intervals import Mask, estimate, resampled_ratio
from radscribe.evaluation.studies import ScoredStudy, read_sentences, with_reports
from radscribe.text.labeler import Labeler
from radscribe.text.wording import ACUTE

TEMPLATE = (
    "The heart size is normal. The mediastinal contours are normal. The lungs are clear. "
    "No pleural effusion or pneumothorax. No acute bony abnormality."
)
"""What a radiologist starts from without a model, and so what a draft must beat."""

# A report, or else labels, call a region normal by denying one of these and having none of them.
_REGIONS = {
    "heart": {"Cardiomegaly"},
    "mediastinum": {"Enlarged Cardiomediastinum"},
    "lungs": {"Airspace Opacity", "Atelectasis", "Consolidation", "Edema", "Pneumonia"},
    "pleura": {"Pleural Effusion", "Pneumothorax"},
    "bones": {"Fracture"},
}


class Edits(NamedTuple):
    delete: int
    """Sentences that state an absent finding or the wrong side, or that deny a present finding."""
    add_finding: int
    add_normal: int
    """Regions that the reference calls normal and the draft does not."""


def edit_summary(studies: Sequence[ScoredStudy], labeler: Labeler) -> dict[str, Any]:
    """The mean edits of draft and template in `all` and in `acute` studies, or None without any.

    The reader of a study without a report starts from the template.
    """
    known = [study for study in studies if study.labels]
    patients = [study.patient_id for study in known]
    blank = with_reports(known, [TEMPLATE] * len(known), labeler)
    drafts = [b if study.report is None else study for study, b in zip(known, blank, strict=True)]
    edits = {
        name: np.array([study_edits(study, labeler) for study in system])
        for name, system in (("draft", drafts), ("template", blank))
    }

    def summary(among: Mask) -> dict[str, Any]:
        means = {
            k: resampled_ratio(n.sum(axis=1) * among, among, patients) for k, n in edits.items()
        }
        parts = {name: Edits(*n[among].mean(axis=0).tolist()) for name, n in edits.items()}
        return {
            "studies": int(among.sum()),
            **{name: estimate(means[name]) | parts[name]._asdict() for name in edits},
            "difference": estimate(means["draft"] - means["template"]),
        }

    acute = np.array([bool(ACUTE & study.cases) for study in known])
    groups = {"all": np.ones(len(known), bool), "acute": acute}
    return {kind: summary(among) if among.any() else None for kind, among in groups.items()}


def study_edits(study: ScoredStudy, labeler: Labeler) -> Edits:
    """Sentences in brackets count too, since the reader must correct them as well."""
    report, cases = study.report or "", study.cases
    false = (study.labels.keys() - cases) | study.wrong_sides
    # A reference may say "the lungs are clear" beside a scar. Its own sentences need no edit.
    agreed = {sentence.tokens for sentence in read_sentences(study.whole_report, labeler)}
    sentences = [s for s in read_sentences(report, labeler) if s.tokens not in agreed]
    unstated = cases.difference(study.findings)
    # "The lungs are otherwise clear" does not deny what the draft states.
    denied = (s.denies & (unstated if "otherwise" in s.tokens else cases) for s in sentences)
    absent = _denied(study.whole_report, labeler) if study.whole_report else study.labels.keys()
    drafted_normal = _normal_regions(_denied(report, labeler), set(study.findings))
    return Edits(
        delete=sum(bool(s.asserts & false or d) for s, d in zip(sentences, denied, strict=True)),
        add_finding=len(unstated),
        add_normal=len(_normal_regions(absent, cases) - drafted_normal),
    )


def _denied(report: str, labeler: Labeler) -> Set[str]:
    return {name for sentence in read_sentences(report, labeler) for name in sentence.denies}


def _normal_regions(absent: Set[str], present: Set[str]) -> set[str]:
    return {region for region, names in _REGIONS.items() if names & absent and not names & present}
