"""What no `tau` changes: the first teacher's and the supervised model's test drafts, and the ONNX
graphs, which every student shares with them."""

from radscribe.core import artifacts, schemas
from radscribe.core.files import atomic_directory
from radscribe.core.params import Params
from radscribe.evaluation.predictions import nearest_studies
from radscribe.models.acceleration.models import store_graphs
from radscribe.models.drafter import Drafter
from radscribe.models.scorer.medclip import MedClip
from radscribe.text.labeler import Labeler
from stages.predict import INPUTS, TestSplit
from stages.run import cache_folder, stage


@stage
def main(params: Params) -> None:
    test, this = TestSplit(params), artifacts.Round(0)
    train = schemas.read(artifacts.TRAIN, INPUTS)
    nearest = nearest_studies(test.predictor(0, "alone"), test.studies, train, test.store)
    variants = ["alone"] if this.variant("alone") == this.model else ["alone", "ensemble"]
    rows = (row | {"model": one} for one in variants for row in test.drafts(0, one, nearest))
    schemas.write(artifacts.TEACHER_PREDICTIONS, rows, schemas.TEST_PREDICTIONS)
    teacher = Drafter.load(this.model, Labeler(artifacts.PHRASES))
    with atomic_directory(artifacts.GRAPHS) as folder:
        store_graphs([teacher], MedClip.load(artifacts.SCORER), folder, cache_folder())


if __name__ == "__main__":
    main()
