"""The `radscribe` command. Each subcommand imports its heavy libraries only when it runs."""

import atexit
import gc
import warnings
from typing import Annotated

import typer

from radscribe import __version__
from radscribe.cli import check, draft, evaluate, export, init, label, score, sql
from radscribe.core.errors import exit_on_input_error
from radscribe.core.progress import warn

# A traceback's local variables could show report text, so Typer's own is off.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    init.init,
    check.check,
    draft.draft,
    score.score,
    label.label,
    evaluate.evaluate,
    export.export,
    sql.sql,
):
    app.command()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Draft chest X-ray reports, label them and judge them."""


def main() -> None:
    # Importing torch makes millions of objects, and collecting among them costs a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    with exit_on_input_error():
        app()
