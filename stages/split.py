"""Split by patient, apply the label budget, and keep held-out images out of the pool."""

from radscribe.core import artifacts, schemas
from radscribe.core.params import Params
from radscribe.data.splits.cross_validation import merge_validation_into_train
from radscribe.data.splits.split import split
from stages.run import stage


@stage
def main(params: Params) -> None:
    split(params.labeled_fraction, params.seed, frozen_test=params.source.frozen_test)
    if params.use.cross_validation:
        merge_validation_into_train()
    indications = schemas.read(artifacts.INGESTED_STUDIES, schemas.INDICATIONS.names)
    schemas.write(artifacts.INDICATIONS, indications, schemas.INDICATIONS)


if __name__ == "__main__":
    main()
