"""`radscribe validate`: how a model does on a site's own patients."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from radscribe.cli import options
from radscribe.cli.check import data_params
from radscribe.core import artifacts
from radscribe.core.alignment import aligned
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write
from radscribe.evaluation.formats import counted, number, percent, span

_LEFT_OUT = {
    "trained_on": "of patients whom the model trained on",
    "without_reference": "without a report or labels",
    "unusable": "that cannot be read",
    "other_model": "drafted by another model",
    "not_in_ledger": "with a report but no draft in the ledger",
}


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
    from radscribe.site.page import render
    from radscribe.site.studies import write_table
    from radscribe.site.summary import summarise

    params = data_params(data, settings or [])[0] if data else None
    if out:  # Drafting is slow, so a folder that cannot be made is refused first.
        out.mkdir(parents=True, exist_ok=True)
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
    result = notes | summarise(studies, labeler)
    options.print_result(result, as_json, _paragraphs(result))
    if out:
        write_table(out / "studies.parquet", studies)
        with atomic_write(out / "index.html") as page:
            page.write_text(render(result, studies), "utf-8")


def heading(result: dict[str, Any]) -> str:
    lines = [
        f"Model {result['model_id']} on {counted(result['studies'], 'study', 'studies')} of "
        f"{counted(result['patients'], 'patient')}; {percent(result['no_report_share'])} got no "
        "report."
    ]
    for key, count in result["left_out"].items():
        if count:
            lines.append(f"Left out: {counted(count, 'study', 'studies')} {_LEFT_OUT[key]}.")
    return "\n".join(lines)


def findings_table(findings: list[dict[str, Any]]) -> str:
    columns = {
        "auc": "AUC",
        "sensitivity": "sensitivity",
        "specificity": "specificity",
        "rule_out_sensitivity": "cases not ruled out",
    }
    rows = [["finding", "cases", *columns.values(), "others ruled out", "calibration error"]]
    few = [f"{row['finding']} ({row['cases']})" for row in findings if row["too_few"]]
    for row in findings:
        if not row["too_few"]:
            cells = [f"{_short(row[k])} ({span(row['intervals'][k], _short)})" for k in columns]
            rest = _short(row["rule_out_specificity"]), number(row["calibration_error"])
            rows.append([row["finding"], row["cases"], *cells, *rest])
    parts = [aligned(rows)] if rows[1:] else []
    return "\n".join([*parts, f"Too few cases to tell: {', '.join(few)}."] if few else parts)


def _short(share: float | None) -> str:
    return "-" if share is None else f"{share:.2f}"


def _paragraphs(result: dict[str, Any]) -> Iterator[str]:
    yield heading(result)
    if result["findings"]:
        yield findings_table(result["findings"])
    if text := result["text"]:
        keys = ("f1_micro", "bleu_4", "rouge_l", "cider")
        systems = {"model": text, **text["baselines"]}
        scores = ([name, *(number(one[key]) for key in keys)] for name, one in systems.items())
        yield aligned([["drafts", *keys], *scores])
    rows = [
        [f"{name} {g['group']}", g["studies"], percent(g["no_report_share"]), number(g["mean_auc"])]
        for name, groups in result["subgroups"].items()
        for g in groups
    ]
    if rows:
        yield aligned([["subgroup", "studies", "no report", "mean AUC"], *rows])
    for month in result["drift"] or ():
        changes = [
            [f"  {change['measure']}", percent(change["baseline"]), "to", percent(change["now"])]
            for change in month["changes"]
        ]
        yield f"{month['month']}: {month['status']}" + (f"\n{aligned(changes)}" if changes else "")
