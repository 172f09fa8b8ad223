"""`radscribe serve`: drafts over HTTP."""

import ipaddress
import warnings
from typing import Annotated

import typer

from radscribe.api.extras import require
from radscribe.cli import options
from radscribe.core import artifacts
from radscribe.core.errors import InputError

SHUTDOWN_SECONDS = 5


def serve(
    model: options.ModelFolder = artifacts.BEST,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        typer.Option(envvar="RADSCRIBE_TOKEN", help="Clients must send it as a bearer token."),
    ] = None,
    device: options.Device = None,
) -> None:
    """Load a model once and draft the images that are posted to /draft."""
    if not token and not _is_loopback(host):
        raise InputError(f"--host {host} can be reached by other machines: set RADSCRIBE_TOKEN")
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise InputError("the token may hold only ASCII letters, digits and punctuation")
    require("serve")
    import uvicorn

    from radscribe.api.model import load_model
    from radscribe.site.service import create_app

    app = create_app(load_model(model, device), token, host)
    # Warnings and the access log are off, since both can quote a file's name or header.
    with warnings.catch_warnings(action="ignore"):
        uvicorn.run(
            app, host=host, port=port, access_log=False, timeout_graceful_shutdown=SHUTDOWN_SECONDS
        )


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
