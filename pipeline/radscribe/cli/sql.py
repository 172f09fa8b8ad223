"""`radscribe sql`."""

import shutil
import sys
from contextlib import ExitStack
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from radscribe.cli import options
from radscribe.core.errors import InputError
from radscribe.core.outputs import check_file

_SHOWN_ROWS = 100
_UNLIMITED_WIDTH = 10_000


def sql(
    query: Annotated[
        str | None,
        typer.Argument(
            help="DuckDB SQL, or - to read it from standard input. Without it, list the views."
        ),
    ] = None,
    workspace: options.Workspace = Path(),
    as_json: options.JsonLines = False,
    csv: Annotated[Path | None, typer.Option(help="Write every row to this CSV file.")] = None,
    experiment: Annotated[
        list[str] | None,
        typer.Option(help="Read this DVC experiment or Git revision instead. Repeat it for more."),
    ] = None,
    all_experiments: Annotated[
        bool, typer.Option("--all-experiments", help="Read every DVC experiment instead.")
    ] = False,
) -> None:
    """Query a run's studies, labels, pseudo-pairs, rounds and predictions with DuckDB."""
    import duckdb

    from radscribe.core.tables import print_csv, write_csv
    from radscribe.evaluation.queries import connect, connect_experiments, views

    if as_json and csv:
        raise InputError("give --json or --csv, not both")
    with ExitStack() as stack:
        if experiment or all_experiments:
            from radscribe.cli.experiments import fetch

            temporary = Path(stack.enter_context(TemporaryDirectory()))
            folders = fetch(workspace, experiment or [], all_experiments, temporary)
            db = stack.enter_context(connect_experiments(folders))
        else:
            db = stack.enter_context(connect(workspace))
        ready = views(db)
        if query is None:
            print(*(f"{name}: {', '.join(columns)}" for name, columns in ready.items()), sep="\n")
            return
        try:
            result = db.sql(sys.stdin.read() if query == "-" else query)
            if result is None:  # a statement such as COPY
                return
            if csv:
                # An earlier result of the same query starts with the same header line.
                print_csv(text := StringIO(), result.columns, [])
                header = text.getvalue().encode()
                is_earlier_result = csv.is_file() and csv.read_bytes().startswith(header)
                check_file(csv, header if is_earlier_result else None)
                write_csv(csv, result.columns, result.iter_rows())
            elif as_json:
                for (line,) in result.set_alias("_row").select("to_json(_row)").iter_rows():
                    print(line)
            else:
                width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
                result.show(max_rows=_SHOWN_ROWS, max_width=width or _UNLIMITED_WIDTH)
        except duckdb.CatalogException as error:
            raise InputError(f"{error}\nThis run has the views {', '.join(ready)}.") from None
        except duckdb.Error as error:
            raise InputError(str(error)) from None
