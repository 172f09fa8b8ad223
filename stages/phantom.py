"""Draw the synthetic data set, when it is the one asked for."""

from radscribe import layout
from radscribe.params import Params
from stages.run import stage


@stage
def main(params: Params) -> None:
    layout.PHANTOM.mkdir(parents=True, exist_ok=True)
    if params.dataset == "phantom":
        from radscribe.phantom.dataset import write_dataset

        write_dataset(layout.PHANTOM, params.phantom.studies)
    else:
        # DVC warns of an empty folder at every stage.
        (layout.PHANTOM / "unused.txt").write_text("This run reads another data set.\n")


if __name__ == "__main__":
    main()
