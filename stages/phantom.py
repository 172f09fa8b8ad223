"""Draw the synthetic data set, when it is the one asked for."""

from radscribe.core import artifacts
from radscribe.core.params import Params
from stages.run import stage


@stage
def main(params: Params) -> None:
    artifacts.PHANTOM.mkdir(parents=True, exist_ok=True)
    if params.dataset == "phantom":
        from radscribe.data.phantom.dataset import write_dataset

        write_dataset(artifacts.PHANTOM, params.phantom.studies)
    else:
        # DVC warns of an empty folder at every stage.
        (artifacts.PHANTOM / "unused.txt").write_text("This run reads another data set.\n")


if __name__ == "__main__":
    main()
