"""`radscribe compare`: is one model better than another?"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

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

    result = compare_models(model_a, model_b, workspace)
    options.print_result(result, as_json, _paragraphs(result))


def _paragraphs(result: dict[str, Any]) -> Iterator[str]:
    from radscribe.core.alignment import aligned
    from radscribe.evaluation.formats import number, span
    from radscribe.evaluation.metrics.scorecard import METRIC_KEYS

    a, b, left_out = result["a"], result["b"], result["left_out"]
    lines = [result["verdict"]]
    for name, model in (("A", a), ("B", b)):
        is_known = model["test_patients_trained_on"] is not None
        caveat = "" if is_known else ", whose training patients are unknown"
        lines.append(f"{name} is {model['folder']} ({model['model_id']}){caveat}.")
    lines += [
        f"Compared on {result['studies']:,} studies of {result['patients']:,} patients.",
        f"Patients left out because a model trained on them: {left_out['patients']:,} "
        f"(studies: {left_out['studies']:,}).",
    ]
    yield "\n".join(lines)

    rows = [["metric", "A", "B", "B - A", "95% interval"]]
    for key in (*METRIC_KEYS, "auc"):
        change = result["differences"].get(key) or {"value": b[key] - a[key], "interval": None}
        figures = map(number, (a[key], b[key], change["value"]))
        rows.append([key, *figures, span(change["interval"])])
    yield aligned(rows)

    rows = [["finding", "cases", "F1 of A", "F1 of B", "B - A", "95% interval"]]
    for row in result["findings"]:
        change = row["difference"]
        figures = map(number, (row["cases"], row["f1_a"], row["f1_b"], change["value"]))
        interval = "too few to judge" if row["too_few"] else span(change["interval"])
        rows.append([row["finding"], *figures, interval])
    yield aligned(rows)

    if shown := result["most_changed"]:
        yield f"{result['drafts_changed']:,} drafts changed, and these {len(shown)} the most:"
    for row in shown:
        changes = [f"B {verb} {', '.join(row[verb])}" for verb in ("added", "removed") if row[verb]]
        heading = f"{row['study_id']}: {'; '.join(changes) or 'the same findings'}"
        reference = " ".join(row["reference"].split())
        yield f"{heading}\n  A: {row['a']}\n  B: {row['b']}\n  Reference: {reference}"
