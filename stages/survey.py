"""Before any work starts: validate the params, list the source files and hash the code."""

from collections.abc import Collection
from pathlib import Path

from radscribe.core import artifacts, manifest, parts
from radscribe.core.errors import InputError
from radscribe.core.files import write_json
from radscribe.core.params import Params, migration
from radscribe.core.progress import warn
from radscribe.data.sources.labelled import survey_labelled
from radscribe.data.sources.survey import survey
from radscribe.models.generators.registry import GENERATORS
from stages.code_hashes import write_code_hashes
from stages.run import stage

_USUAL_MAX_SCORE = 3


@stage
def main(params: Params) -> None:
    if migration.is_outdated(migration.read(Path("params.yaml"))):
        warn(
            "params.yaml is an earlier release's. The values that you changed are used, and "
            "today's defaults for the rest. `radscribe upgrade` rewrites the file and lists them"
        )
    choices: dict[str, tuple[str, Collection[str]]] = {
        "generator": (params.generator, GENERATORS),
        "selection.filter": (params.active_profile.selection.filter, parts.PARTS["filters"]),
    }
    for param, (chosen, known) in choices.items():
        if chosen not in known:
            raise InputError(f"params.yaml: {param}: {chosen!r} is none of {', '.join(known)}")
    # A missing GPU stops the run before ingest. A launcher's GPUs may be on other machines.
    if params.compute.device == "cuda" and not params.compute.launcher:
        from radscribe.training import device

        device.for_run(params.compute)
    scorer = params.active_profile.scorer
    if params.tau > (scorer.w or _USUAL_MAX_SCORE):
        warn(
            f"tau = {params.tau} will probably keep no pair. MedCLIPScore is w times a cosine, "
            "and true pairs score about 0.75 to 1.5"
        )
    # DVC cannot depend on a path that a param may leave null, so a borrowed model's checksums are
    # written to a file that the stages depend on.
    borrowed = {
        part: folder and _checksums(Path(folder), part) for part, folder in params.start_from
    }
    # Pretraining and the networks must not run again for another part's sake.
    start, scorer_start = borrowed.pop("pretrained"), borrowed.pop("scorer")
    write_json(artifacts.SURVEY, survey(params.data))
    labelled = survey_labelled(params.pretrain_on, params.source)
    write_json(artifacts.PRETRAINING_SURVEY, [start, labelled])
    write_json(artifacts.BORROWED_SCORER, scorer_start)
    write_json(artifacts.BORROWED, borrowed)
    write_code_hashes(artifacts.CODE, params)


def _checksums(folder: Path, part: str) -> object:
    described = folder / ("pretrained.json" if part == "pretrained" else "model.json")
    return manifest.read_description(described).get("sha256")


if __name__ == "__main__":
    main()
