"""How the stages read a report as a training target."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader


def target_reader(params: Params) -> SentenceReader:
    """Turns a report into what a model may learn from it."""
    model = params.active_profile.model
    labeler = Labeler(artifacts.PHRASES)
    return SentenceReader(labeler, model.drop_history, model.findings_first, deidentify=True)
