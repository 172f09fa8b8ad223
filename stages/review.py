"""Write the page that shows what the model and self-training did."""

from pathlib import Path

from radscribe import layout
from radscribe.labeler import Labeler
from radscribe.params import Params
from radscribe.review.page import render
from stages.run import stage


@stage
def main(params: Params) -> None:
    layout.PAGE.write_text(render(Path(), params.tau, Labeler(layout.PHRASES)), encoding="utf-8")
    print(f"Open {layout.PAGE} to review this run.")


if __name__ == "__main__":
    main()
