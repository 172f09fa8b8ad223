"""Before any work starts: check the params, list the source files and hash the code."""

from pathlib import Path

from radscribe.core import artifacts, manifest, parts
from radscribe.core.errors import InputError, as_input_error
from radscribe.core.files import write_json
from radscribe.core.params import ROUND_SLOTS, Params
from radscribe.core.progress import warn
from radscribe.data.sources.labelled import survey_labelled
from radscribe.data.sources.survey import survey
from radscribe.models.hub import check_backbone
from radscribe.training import device
from stages.declared import declared_params, declared_stages, fingerprint
from stages.run import stage

_USUAL_MAX_SCORE = 3


def _check_parts(params: Params) -> None:
    for _, kind, name in params.mentioned_parts():
        params.part(kind, name)
    profile = params.active_profile
    for role, chosen in (("teacher", profile.teacher), ("student", profile.student)):
        for name in chosen.members:
            member, param = parts.find("members", name), f"params.yaml: {role}.members"
            if lacking := set(member.reads) - set(chosen.inputs):
                raise InputError(f"{param}: {name} reads {min(lacking)}. Add it to {role}.inputs")
            if role == "student" and (member.is_adviser or not member.deliverable):
                raise InputError(f"{param}: {name} cannot be delivered, so it can only teach")
    for name in ("chest_model", "outside_models"):
        if getattr(params, name) and name not in profile.teacher.members:
            raise InputError(f"params.yaml: {name} is set, so add {name} to teacher.members")
    for switch in params.idle_switches():
        if not getattr(params.use, switch):
            warn(f"use.{switch} changes nothing in the {params.generator} generator")


def _check_backbones(params: Params) -> None:
    for param, name, is_pretrained in params.active_profile.backbones():
        if not (param.startswith("scorer.") and params.start_from.scorer):
            check_backbone(name, is_pretrained, param)
    if params.chest_model:
        check_backbone(params.chest_model, True, "chest_model")
    if params.pretrain_on and (probe := params.active_profile.scorer.probe):
        check_backbone(probe.backbone, True, "scorer.probe.backbone")


def _checksums(folder: Path, part: str) -> object:
    described = folder / ("pretrained.json" if part == "pretrained" else "model.json")
    return manifest.read_description(described).get("sha256")


@stage
def main(params: Params) -> None:
    profile = params.active_profile
    if params.tau > (profile.scorer.w or _USUAL_MAX_SCORE):
        warn(
            f"tau = {params.tau} will probably keep no pair. MedCLIPScore is w times a cosine, "
            "and true pairs score about 0.75 to 1.5"
        )
    _check_parts(params)
    # A missing GPU stops the run before ingest. A launcher's GPUs may be on other machines.
    if params.compute.device == "cuda" and not params.compute.launcher:
        device.for_run(params.compute)
    write_json(artifacts.SURVEY, survey(params.data))
    with as_input_error("outside_models names a table that cannot be read", OSError):
        tables = [manifest.checksum(Path(table)) for table in params.outside_models]
    write_json(artifacts.OUTSIDE_SURVEY, tables)
    write_json(artifacts.PRETRAINING_SURVEY, survey_labelled(params.pretrain_on, params.source))
    _check_backbones(params)
    # DVC cannot depend on a path that a param may leave null, so a borrowed model's checksums are
    # written to files. There are three, so that no stage runs again for another part's sake.
    borrowed = {part: path and _checksums(Path(path), part) for part, path in params.start_from}
    write_json(artifacts.BORROWED_PRETRAINED, borrowed.pop("pretrained"))
    write_json(artifacts.BORROWED_SCORER, borrowed.pop("scorer"))
    write_json(artifacts.BORROWED, borrowed)
    for number in range(1, ROUND_SLOTS + 1):
        write_json(artifacts.Round(number).allowed, number <= params.max_rounds)
    for name, declared in declared_stages().items():
        (artifacts.CODE / name).write_text(fingerprint(name, declared_params(declared, params)))
