"""Write the page that shows what the model and self-training did."""

from pathlib import Path

from radscribe.core import artifacts, parts
from radscribe.core.files import atomic_write
from radscribe.core.params import Params
from radscribe.evaluation.review.page import render
from radscribe.text.labeler import Labeler
from stages.run import stage


@stage
def main(params: Params) -> None:
    pair_filter = parts.find("filters", params.active_profile.selection.filter)()
    page = render(Path(), params.tau, Labeler(artifacts.PHRASES), pair_filter)
    with atomic_write(artifacts.PAGE) as partial:
        partial.write_text(page, encoding="utf-8")
    print(f"Open {artifacts.PAGE} to review this run.")


if __name__ == "__main__":
    main()
