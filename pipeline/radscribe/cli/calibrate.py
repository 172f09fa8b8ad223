"""`radscribe calibrate`: a model with a site's own probabilities and thresholds."""

import json
from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli.check import data_params
from radscribe.cli.validate import Settings, findings_table, heading
from radscribe.core import artifacts
from radscribe.core.errors import InputError
from radscribe.core.progress import warn


def calibrate(
    data: Annotated[Path, typer.Argument(help="Images with reports or labels.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder.")],
    model: Annotated[Path, typer.Option(metavar="DIR", help="A model folder.")] = artifacts.BEST,
    sensitivity: Annotated[
        float, typer.Option(help="The share of a finding's cases that must not be ruled out.")
    ] = 0.95,
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    settings: Settings = None,
) -> None:
    """Set a model's probabilities and thresholds on your own studies, without training."""
    if not 0.5 <= sensitivity < 1:
        raise InputError(f"--sensitivity is {sensitivity:g}; give a share from 0.5 to below 1")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"--out is {out}, which already exists: name a new folder")
    if out.resolve().is_relative_to(model.resolve()):
        raise InputError(f"--out is {out}, which is inside the model folder: name another")
    params = data_params(data, settings or [])[0]

    from radscribe.api.calibration import calibrate_model
    from radscribe.api.model import load_model
    from radscribe.api.validation import draft_site

    loaded = load_model(model)
    studies, notes = draft_site(params, loaded, model)
    fitted = calibrate_model(loaded, studies, data.resolve().name, sensitivity, out)
    result = notes | fitted | {"warnings": notes["warnings"] + fitted["warnings"]}
    result["model_id"], result["before"]["model_id"] = load_model(out).model_id, loaded.model_id
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        print(heading(result))
        print(
            f"\nBefore, as model {loaded.model_id}:\n{findings_table(result['before']['findings'])}"
        )
        print(f"\nAfter, cross-validated by patient:\n{findings_table(result['findings'])}")
        print(f"\nSaved as {out}.")
    for warning in result["warnings"]:
        warn(warning)
