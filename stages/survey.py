"""Validate every param and list the source files, before any work starts."""

import json
from pathlib import Path

from radscribe import folders, layout
from radscribe.params import Params
from radscribe.sources.survey import survey
from stages.run import stage


@stage
def main(params: Params) -> None:
    # A borrowed model is no dep of its own, so its checksums stand in for it.
    borrowed = {
        part: folder and folders.read_description(Path(folder) / "model.json").get("sha256")
        for part, folder in params.start_from
    }
    layout.SURVEY.parent.mkdir(parents=True, exist_ok=True)
    layout.SURVEY.write_text(json.dumps(survey(params.data), indent=1) + "\n")
    layout.BORROWED.write_text(json.dumps(borrowed, indent=1) + "\n")


if __name__ == "__main__":
    main()
