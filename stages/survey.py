"""Before any work starts: validate the params, list the source files and hash the code."""

import json
from pathlib import Path

from radscribe.core import artifacts, manifest
from radscribe.core.params import Params
from radscribe.data.sources.survey import survey
from stages.code_hashes import write_code_hashes
from stages.run import stage


@stage
def main(params: Params) -> None:
    # A borrowed model is no dep of its own, so its checksums stand in for it.
    borrowed = {
        part: folder and manifest.read_description(Path(folder) / "model.json").get("sha256")
        for part, folder in params.start_from
    }
    artifacts.SURVEY.parent.mkdir(parents=True, exist_ok=True)
    artifacts.SURVEY.write_text(json.dumps(survey(params.data), indent=1) + "\n")
    artifacts.BORROWED.write_text(json.dumps(borrowed, indent=1) + "\n")
    write_code_hashes(artifacts.CODE)


if __name__ == "__main__":
    main()
