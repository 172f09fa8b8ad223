"""The options by which `evaluate` and `export` are told a table's headings."""

from typing import Annotated

import typer

IdColumn = Annotated[str, typer.Option(help="The heading of the study ids.")]
TextColumn = Annotated[
    str, typer.Option("--text-column", "--column", help="The heading of the reports.")
]
ReferenceIdColumn = Annotated[
    str | None, typer.Option(help="The heading of the ids in REFERENCES, if it differs.")
]
ReferenceTextColumn = Annotated[
    str | None, typer.Option(help="The heading of the reports in REFERENCES, if it differs.")
]
