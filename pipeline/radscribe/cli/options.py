"""The options that several commands share."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from radscribe.core.progress import warn

ModelFolder = Annotated[Path, typer.Option(metavar="DIR", help="A model folder.")]
Workspace = Annotated[Path, typer.Option(help="The folder that holds dvc.yaml.")]
Device = Annotated[
    str | None, typer.Option(help="Such as cpu or cuda:1. By default a GPU, if there is one.")
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "-S",
        metavar="NAME=VALUE",
        help="Set dataset, pools, report_section or a source param, as for `dvc exp run`.",
    ),
]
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
JsonLines = Annotated[bool, typer.Option("--json", help="Print every row as JSON Lines.")]
Json = Annotated[bool, typer.Option("--json", help="Print everything as JSON.")]


def print_result(result: Mapping[str, Any], as_json: bool, paragraphs: Iterable[str]) -> None:
    print(json.dumps(result, indent=2) if as_json else "\n\n".join(paragraphs))
    for warning in result["warnings"]:
        warn(warning)
