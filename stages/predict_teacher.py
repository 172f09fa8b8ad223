"""The first teacher and the supervised model draft the test split. No `tau` changes these."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.evaluation.predictions import nearest_studies
from stages.predict import INPUTS, TestSplit
from stages.run import stage


@stage
def main(params: Params) -> None:
    test, this = TestSplit(params), artifacts.Round(0)
    train = schemas.read(artifacts.TRAIN, INPUTS)
    nearest = nearest_studies(test.predictor(0, "alone"), test.studies, train, test.store)
    variants = ["alone"] if this.variant("alone") == this.model else ["alone", "ensemble"]
    rows = (row | {"model": one} for one in variants for row in test.drafts(0, one, nearest))
    schemas.write(artifacts.TEACHER_PREDICTIONS, rows, schemas.TEST_PREDICTIONS)


if __name__ == "__main__":
    main()
