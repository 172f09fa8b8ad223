"""`radscribe validate`: how a model does on a site's own patients."""

from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli import options
from radscribe.cli.check import data_params
from radscribe.core import artifacts
from radscribe.core.errors import InputError


def validate(
    data: Annotated[
        Path | None,
        typer.Argument(help="Images with reports or labels. With --ledger, a sheet of reports."),
    ] = None,
    model: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A model folder; models/best by default.")
    ] = None,
    ledger: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Judge the drafts that `watch` recorded.")
    ] = None,
    as_json: options.Json = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save a page, and a row for each study.")
    ] = None,
    settings: options.Settings = None,
) -> None:
    """Measure a model on your own studies, without a workspace and without training."""
    from radscribe.evaluation.templating import as_text
    from radscribe.site.page import prepare_folder, write_folder
    from radscribe.site.summary import TEMPLATES, summarise

    params = data_params(data, settings or [])[0] if data else None
    if out:
        prepare_folder(out, [data, ledger])
    if ledger:
        from radscribe.site.shadow import join_ledger

        studies, labeler, notes = join_ledger(ledger, params, model)
    elif params:
        from radscribe.api.model import load_model
        from radscribe.site.validation import draft_site

        loaded = load_model(model or artifacts.BEST)
        labeler = loaded.labeler
        studies, notes = draft_site(params, loaded, model or artifacts.BEST)
    else:
        raise InputError("give DATA, a folder or a table of studies, or --ledger")
    name = " and ".join(path.resolve().name for path in (ledger, data) if path)
    result = notes | summarise(studies, labeler, name)
    options.print_result(result, as_json, [as_text("summary.txt", result, TEMPLATES)])
    if out:
        write_folder(out, result, studies, labeler)
