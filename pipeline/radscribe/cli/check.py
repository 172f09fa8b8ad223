"""`radscribe check`: a look at a data set, without training."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from radscribe.cli import options
from radscribe.core import artifacts
from radscribe.core.errors import InputError

if TYPE_CHECKING:
    from radscribe.core.params.data import DataParams, ImageParams

_SIZE = 128


def check(
    data_root: Annotated[
        Path | None,
        typer.Argument(help="A folder or a table. Without it, what params.yaml names."),
    ] = None,
    settings: options.Settings = None,
    output: Annotated[
        Path, typer.Option(help="The folder for the rejects and the contact sheet.")
    ] = artifacts.CHECK,
) -> None:
    """Read a data set as a run would, and show its studies, findings and rejects."""
    from radscribe.data.overview import check_data

    data, images = data_params(data_root, settings or [])
    if data.dataset == "phantom" and not (artifacts.PHANTOM / "studies.csv").is_file():
        raise InputError("the phantoms are not drawn yet: run `dvc repro ingest`, or give a path")
    in_workspace = data_root is None and Path("params.yaml").is_file()
    check_data(data, images, output, artifacts.CACHE if in_workspace else None)


def data_params(data_root: Path | None, settings: list[str]) -> tuple["DataParams", "ImageParams"]:
    from pydantic import ValidationError

    from radscribe.core.params import explain, load
    from radscribe.core.params.data import DataParams, ImageParams

    images = ImageParams(size=_SIZE, lateral=False)
    raw: dict[str, Any] = {"dataset": "auto", "pools": [], "report_section": "findings"}
    raw["data_root"] = data_root and str(data_root)
    if data_root is None and Path("params.yaml").is_file():
        params = load()
        raw, images = params.data.model_dump(), params.active_profile.images
    elif data_root is None and not settings:
        raise InputError("there is no params.yaml here: give the path of a data set")
    for setting in settings:
        _apply(raw, setting)
    try:
        return DataParams.model_validate(raw), images
    except ValidationError as error:
        raise InputError("; ".join(map(explain, error.errors()))) from None


def _apply(raw: dict[str, Any], setting: str) -> None:
    import yaml

    name, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"-S {setting}: write NAME=VALUE")
    *groups, key = name.lstrip("+").split(".")
    try:
        for group in groups:
            raw = raw.setdefault(group, {})
        raw[key] = yaml.safe_load(value)
    except (yaml.YAMLError, TypeError, AttributeError):
        raise InputError(f"-S {setting}: that is not a param and a YAML value") from None
