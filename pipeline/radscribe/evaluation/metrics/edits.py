"""What a draft costs its reader: the sentences to change before it says what the reference does."""

from typing import NamedTuple

from radscribe.evaluation.studies import ScoredStudy, read_sentences
from radscribe.text.labeler import Labeler

TEMPLATE = (
    "The heart size is normal. The mediastinal contours are normal. The lungs are clear. "
    "No pleural effusion or pneumothorax. No acute bony abnormality."
)
"""What a radiologist starts from without a model, and so what a draft must beat."""

# A report calls a region normal when it denies one of these findings and has none of them.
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


def count_edits(draft: str, whole_report: str, labeler: Labeler) -> Edits:
    study = ScoredStudy("", "")
    study.set_reference(whole_report, whole_report, labeler)
    return study_edits(study.with_draft(draft, labeler), labeler)


def study_edits(study: ScoredStudy, labeler: Labeler) -> Edits:
    """Sentences in brackets count too, since the reader must correct them as well."""
    report, cases = study.report or "", study.cases
    false = (study.labels.keys() - cases) | study.wrong_sides
    # A reference may say "the lungs are clear" beside a scar. Its own sentences need no edit.
    agreed = {sentence.tokens for sentence in read_sentences(study.whole_report, labeler)}
    sentences = [s for s in read_sentences(report, labeler) if s.tokens not in agreed]
    omitted = _normal_regions(study.whole_report, labeler) - _normal_regions(report, labeler)
    return Edits(
        delete=sum(bool(s.asserts & false or s.denies & cases) for s in sentences),
        add_finding=len(cases.difference(study.findings)),
        add_normal=len(omitted),
    )


def _normal_regions(report: str, labeler: Labeler) -> set[str]:
    sentences = read_sentences(report, labeler)
    asserted = {name for sentence in sentences for name in sentence.asserts}
    denied = {name for sentence in sentences for name in sentence.denies}
    return {region for region, names in _REGIONS.items() if names & denied and not names & asserted}
