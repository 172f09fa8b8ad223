"""`radscribe watch`: drafts of the studies that reach an Orthanc server."""

import warnings
from pathlib import Path
from typing import Annotated

import typer

from radscribe.api.extras import require
from radscribe.cli import options
from radscribe.core import artifacts
from radscribe.core.progress import say


def watch(
    orthanc: Annotated[
        str,
        typer.Option(
            metavar="URL",
            help="Orthanc's REST API. ORTHANC_USERNAME and ORTHANC_PASSWORD give the credentials.",
        ),
    ],
    ledger: Annotated[Path, typer.Option(metavar="DIR", help="Where each draft is recorded.")],
    model: options.ModelFolder = artifacts.BEST,
    once: Annotated[bool, typer.Option("--once", help="Catch up and exit.")] = False,
    store_sr: Annotated[
        bool, typer.Option("--store-sr", help="Store each draft in Orthanc as a DICOM SR.")
    ] = False,
    device: options.Device = None,
) -> None:
    """Draft each stable chest study of an Orthanc server once, into a ledger."""
    if store_sr:
        require("dicom-sr")
    from radscribe.site.ledger import opened_for_writing
    from radscribe.site.orthanc import Orthanc

    server = Orthanc(orthanc)
    with opened_for_writing(ledger):
        from radscribe.api.model import load_model
        from radscribe.site.watch import Watcher

        watcher = Watcher(server, load_model(model, device), ledger, store_sr)
        with warnings.catch_warnings(action="ignore"):  # A library's warnings can quote a header.
            if not once:
                watcher.follow()
            failures = watcher.catch_up()
    if watcher.waiting:
        say(f"studies that are still arriving or failed, for the next run: {len(watcher.waiting)}")
    raise typer.Exit(1 if failures else 0)
