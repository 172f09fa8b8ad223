"""`radscribe compare`: is one model better than another?"""

from pathlib import Path
from typing import Annotated

import typer

from radscribe.cli import options


def compare(
    model_a: Annotated[Path, typer.Argument(help="The earlier model folder.")],
    model_b: Annotated[Path, typer.Argument(help="The later model folder.")],
    as_json: options.Json = False,
    workspace: options.Workspace = Path(),
) -> None:
    """Score two models on the workspace's test patients that neither of them trained on."""
    from radscribe.api.comparison import compare_models
    from radscribe.evaluation.templating import as_text

    result = compare_models(model_a, model_b, workspace)
    options.print_result(result, as_json, [as_text("comparison.txt", result)])
