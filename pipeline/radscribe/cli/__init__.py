"""The `radscribe` command. Each subcommand imports its heavy libraries only when it runs."""

import atexit
import gc
import warnings
from typing import Annotated

import typer

from radscribe import __version__
from radscribe.cli import (
    calibrate,
    check,
    compare,
    draft,
    evaluate,
    export,
    init,
    label,
    score,
    selfcheck,
    serve,
    sql,
    upgrade,
    validate,
    watch,
    worklist,
)
from radscribe.core.errors import exit_on_input_error
from radscribe.core.progress import warn

# Typer's own tracebacks are off, because their local variables could show report text.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    init.init,
    upgrade.upgrade,
    check.check,
    draft.draft,
    score.score,
    serve.serve,
    watch.watch,
    worklist.worklist,
    validate.validate,
    calibrate.calibrate,
    compare.compare,
    label.label,
    evaluate.evaluate,
    export.export,
    sql.sql,
    selfcheck.selfcheck,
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
    """Draft chest X-ray reports, label them and evaluate them."""


def main() -> None:
    # Importing torch makes millions of objects, and garbage collection over them takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    warnings.showwarning = lambda message, *_, **__: warn(str(message))
    with exit_on_input_error():
        app()
