"""`radscribe calibrate`: a model with a site's own probabilities and thresholds."""

from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli import options
from radscribe.cli.check import data_params
from radscribe.core import artifacts, manifest
from radscribe.core.errors import InputError
from radscribe.core.outputs import check_folder


def calibrate(
    data: Annotated[Path, typer.Argument(help="Images with reports or labels.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The new model folder.")],
    model: options.ModelFolder = artifacts.BEST,
    sensitivity: Annotated[
        float, typer.Option(help="The share of a finding's cases that must not be ruled out.")
    ] = 0.95,
    as_json: options.Json = False,
    settings: options.Settings = None,
) -> None:
    """Set a model's probabilities and thresholds on your own studies, without training."""
    if not 0.5 <= sensitivity < 1:
        raise InputError(f"--sensitivity is {sensitivity:g}; give a share from 0.5 to below 1")
    check_folder(out, {}, [data, model])
    if "provenance" not in manifest.read_description(model / "model.json"):
        raise InputError(f"{model} is one round's model: calibrate models/best")
    params = data_params(data, settings or [])[0]

    from radscribe.api.model import load_model
    from radscribe.evaluation.templating import as_text
    from radscribe.site.calibration import calibrate_model
    from radscribe.site.summary import TEMPLATES
    from radscribe.site.validation import draft_site

    loaded = load_model(model)
    studies, notes = draft_site(params, loaded, model, recalibrating=True)
    result = calibrate_model(loaded, studies, data.resolve().name, sensitivity, out)
    result = notes | result | {"warnings": notes["warnings"] + result["warnings"]}
    result["model_id"] = load_model(out).model_id
    paragraphs = as_text("calibration.txt", result, TEMPLATES), f"Saved as {out}."
    options.print_result(result, as_json, paragraphs)
