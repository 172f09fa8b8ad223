"""Split by patient, apply the label budget, and keep held-out images out of the pool."""

from radscribe.core.params import Params
from radscribe.data.splits.split import split
from stages.run import stage


@stage
def main(params: Params) -> None:
    split(
        params.labeled_fraction,
        params.seed,
        frozen_test=params.source.frozen_test,
        cross_validation=params.use.cross_validation,
        budget_validation=params.use.budget_validation,
    )
