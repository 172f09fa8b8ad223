"""Score the delivered model on the test split, beside its teacher and the baselines."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from radscribe.evaluation.metrics.run import write_evaluation
from radscribe.text.labeler import Labeler
from stages.run import cache_folder, stage


@stage
def main(params: Params) -> None:
    write_evaluation(Labeler(artifacts.PHRASES), cache_folder() / "text_metrics")


if __name__ == "__main__":
    main()
