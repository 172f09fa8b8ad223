"""How the stages read a report, and what a model reads of a study."""

from typing import TYPE_CHECKING

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import LabelSet
from radscribe.text.targets.sentences import SentenceReader

if TYPE_CHECKING:
    from radscribe.models.encoder.inputs import InputFormat


def target_reader(params: Params) -> SentenceReader:
    """Turns a report into what a model may learn from it."""
    model = params.active_profile.model
    labeler = Labeler(artifacts.PHRASES)
    return SentenceReader(labeler, model.drop_history, model.findings_first, deidentify=True)


def label_set(params: Params) -> LabelSet:
    return LabelSet.of(Labeler(artifacts.PHRASES), params.use.description_patterns)


def input_format(params: Params) -> "InputFormat":
    from radscribe.models.embeddings import Embeddings
    from radscribe.models.encoder.clinical import ClinicalFeatures
    from radscribe.models.encoder.inputs import InputFormat

    profile = params.active_profile
    clinical = ClinicalFeatures.of_embeddings(Embeddings(artifacts.EMBEDDINGS))
    return InputFormat(clinical, profile.decoding.use_clinical, profile.encoder.lateral)
