"""What `dvc.yaml` declares for a stage: the params that it is given, and what outdates it.

DVC sees only what `params.yaml` spells out, and not what a profile inherits or `auto` stands for.
So `survey` writes each stage's resolved params and a hash of its code to a file that it depends on.
"""

import json
from pathlib import Path
from typing import Any

import yaml

from radscribe.core.code_hash import code_hash
from radscribe.core.params import Params
from radscribe.core.params.group import Group
from radscribe.core.parts import PARTS

ROOT = Path(__file__).resolve().parents[1]


def declared_stages() -> dict[str, Any]:
    stages = yaml.load(Path("dvc.yaml").read_bytes(), yaml.CSafeLoader)["stages"]
    return {name: stage.get("do", stage) for name, stage in stages.items()}


def declared_params(stage: dict[str, Any], params: Params) -> Params:
    """Those under the stage's `params` and `meta.params`, and the profile's keys under
    `meta.profile`. DVC itself compares the first kind, so the second is for groups with a key
    that must not outdate the stage."""
    meta = stage.get("meta", {})
    in_profile = [f"active_profile.{key}" for key in meta.get("profile", [])]
    return params.only([*stage.get("params", []), *meta.get("params", []), *in_profile])


def fingerprint(name: str, params: Params, root: Path = ROOT) -> str:
    """The stage's declared `params`, with a hash of its code and of the parts that they name."""
    named = [PARTS[kind][part].partition(":")[0] for _, kind, part in params.named_parts()]
    code = code_hash([f"stages.{name}", *named], (root / "stages", root / "pipeline/radscribe"))
    return json.dumps({"code": code, "params": params}, default=_values, indent=1, sort_keys=True)


def _values(group: Group) -> dict[str, Any]:
    fields = type(group).model_fields
    return {name: value for name, value in group if not fields[name].exclude}
