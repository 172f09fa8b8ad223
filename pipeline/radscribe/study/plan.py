"""From a study's arms to its runs, each with checked params and a key for its result."""

import hashlib
import re
import sys
from collections.abc import Iterator
from contextlib import chdir
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from radscribe.core import params as params_file
from radscribe.core import parts
from radscribe.core.errors import InputError
from radscribe.core.params import Params
from radscribe.core.params.profile import Schedule, merged
from radscribe.core.progress import track, warn
from radscribe.data.sources import catalogue, reports
from radscribe.data.sources.entry import POOL
from radscribe.study.design import Design

STUDIES = Path("reports/studies")
Values = dict[str, Any]
_PATH_PARAMS = re.compile(
    r"(\w+_root|pools|pretrain_on|frozen_test|start_from\.\w+|sentence_encoder|backbone|peers"
    r"|checkpoint|chest_model|outside_models)$"
)
_NEED_A_STUDENT = (
    *("tau", "noise", "pseudo_ratio", "methods", "filters", "active_profile.selection"),
    *(f"active_profile.student.{name}" for name in (*Schedule.model_fields, "warm_start")),
)


@dataclass(frozen=True)
class Run:
    arm: str
    seed: int
    params: Values
    """The whole of its `params.yaml`."""
    folder: Path
    """It is named by a hash of the run's code, data and params, and exists once the run is done."""
    scorer_from: "Run | None"


def plan(
    design: Design, settings: Values, paths: dict[str, str], seeds: set[int], snapshot: Path
) -> list[Run]:
    """`settings` overrule the study's own params, and an arm's params overrule both."""
    runs: list[Run] = []
    arms_by_effect: dict[str, str] = {}
    for name, arm in track(design.arms.items(), "Checking the arms"):
        donor = next((run for run in runs if run.arm == arm.scorer_from), None)
        stated = dict(_flattened(arm.params))
        missing = set(re.findall(r"'\$(\w+)'", str([design.params, stated]))) - paths.keys()
        try:
            if missing:
                raise InputError(f"it needs --path {min(missing)}=PATH")
            if arm.scorer_from and not donor:
                raise InputError(f"it needs the arm {arm.scorer_from}, which is left out")
            values = _located(_arm_params(design, settings, stated), paths)
            params = params_file.validated(values, Path("params.yaml"))
            effect = _effect(params, stated) + str(arm.scorer_from)
            if (twin := arms_by_effect.setdefault(effect, name)) != name:
                raise InputError(f"it can change nothing, as it has the params of the arm {twin}")
            key = _fingerprint(params, snapshot)
        except InputError as error:
            if not arm.optional:
                raise InputError(f"the arm {name}: {error}") from None
            warn(f"the arm {name} is left out: {error}")
            continue
        if donor:
            values = merged(values, {"start_from": {"scorer": str(donor.folder / "best")}})
            key += donor.folder.name
        for seed in sorted(seeds or arm.seeds or design.seeds):
            folder = STUDIES / "runs" / hashlib.sha256(f"{key} {seed}".encode()).hexdigest()[:12]
            runs.append(Run(name, seed, values | {"seed": seed}, folder.resolve(), donor))
    return runs


def _flattened(values: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        name = f"{prefix}{key}".lstrip("+")
        yield from _flattened(value, f"{name}.") if isinstance(value, dict) else [(name, value)]


def _arm_params(design: Design, settings: Values, stated: Values) -> Values:
    values: Values = params_file.read(Path("params.yaml")) | {"seed": 0}
    chosen = values | design.params | settings | stated
    for_dataset = design.params_for_dataset.get(str(chosen["dataset"]), {})
    for changes in (design.params, for_dataset, settings, stated):
        for key, value in _flattened(changes):
            if key == "seed":
                raise InputError("give seeds under `seeds`, or with --seed")
            names = re.sub(r"^active_profile\b", f"profiles.{chosen['profile']}", key).split(".")
            values = merged(values, reduce(lambda inner, name: {name: inner}, names[::-1], value))
    return values


def _located(value: Any, paths: dict[str, str], key: str = "") -> Any:
    """Fill in each `$name`, and make paths absolute, since runs take place in other folders."""
    if isinstance(value, dict):
        return {name: _located(inner, paths, f"{key}.{name}") for name, inner in value.items()}
    if isinstance(value, list):
        return [_located(inner, paths, key) for inner in value]
    if not (isinstance(value, str) and value and _PATH_PARAMS.search(key)):
        return value
    text = paths.get(value[1:], value) if value.startswith("$") else value
    _, scheme, path = text.rpartition("local-dir:")
    return f"{scheme}{Path(path).absolute()}" if Path(path).exists() else text


def _effect(params: Params, stated: Values) -> str:
    """The params that act on a run. It is an error for an arm to have `stated` any other."""
    lacking = f"the {params.generator} generator lacks it"
    idle = {f"use.{name}": lacking for name in params.idle_switches()}
    profile, used = params.active_profile, {named[1:] for named in params.named_parts()}
    for kind in ("methods", "generators", "scorers", "filters"):
        unused = (name for name in parts.PARTS[kind] if (kind, name) not in used)
        idle |= {f"{kind}.{name}": f"{name} is not used" for name in unused}
    if "clinical" not in [*profile.teacher.inputs, *profile.student.inputs]:
        idle["use.clinical_features"] = "no model has clinical among its inputs"
    if not params.max_rounds:
        idle |= dict.fromkeys(_NEED_A_STUDENT, "max_rounds is 0")
    elif _pool_is_empty(params):
        idle |= dict.fromkeys([*_NEED_A_STUDENT, "max_rounds"], "the pool is empty")

    def reason(key: str) -> str | None:
        return next((idle[name] for name in idle if f"{key}.".startswith(f"{name}.")), None)

    for key in filter(reason, stated):
        raise InputError(f"{key} can change nothing, because {reason(key)}")
    resolved = _flattened(params.model_dump(exclude={"profile", "profiles"}))
    return str(sorted((key, value) for key, value in resolved if not reason(key)))


def _pool_is_empty(params: Params) -> bool:
    if params.pools or params.labeled_fraction < 1:
        return False
    if params.dataset == "phantom":
        return True
    entries = [e for e in catalogue.read(catalogue.find_sources(params.data)[0]) if not e.reason]
    reported = (e for e in entries if reports.target(e, params.report_section) and e.split != POOL)
    return {entry.study_id for entry in reported} >= {entry.study_id for entry in entries}


def _fingerprint(params: Params, snapshot: Path) -> str:
    """The workspace's survey stage checks the params further. What it writes describes the data,
    and each stage's code and params."""
    sys.path.insert(0, str(Path.cwd()))
    with chdir(snapshot):
        resolve_name("stages.survey:main").__wrapped__(params)
    files = [*snapshot.glob("data/**/*"), *snapshot.glob("phrases/**/*"), snapshot / "dvc.yaml"]
    contents = [(f.relative_to(snapshot), f.read_bytes()) for f in sorted(files) if f.is_file()]
    return hashlib.sha256(str(contents).encode()).hexdigest()
