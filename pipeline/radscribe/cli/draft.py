"""`radscribe draft`: a report for each of a user's images."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from radscribe.core import artifacts
from radscribe.core.errors import InputError
from radscribe.core.progress import say
from radscribe.data.images.files import find_images, stem

if TYPE_CHECKING:
    from radscribe import Draft


def draft(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Files or folders.")],
    model: Annotated[Path, typer.Option(metavar="DIR", help="A model folder.")] = artifacts.BEST,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON Lines.")] = False,
    study: Annotated[
        bool,
        typer.Option(
            "--study", help="The files are one study's views, frontal first; so are each folder's."
        ),
    ] = False,
    indication: Annotated[str | None, typer.Option(help="Why the image was taken.")] = None,
    age: Annotated[float | None, typer.Option(help="In years.")] = None,
    sex: Annotated[str | None, typer.Option(help="F or M.")] = None,
    attention: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save pictures of where the model looked.")
    ] = None,
) -> None:
    """Draft a report for each image. A bad file is named and skipped, and the exit status is 1."""
    from radscribe.api.model import load_model

    loaded, failures = load_model(model), 0
    names: Counter[str] = Counter()
    for given, views in _studies(images, study):
        try:
            if not views:
                raise InputError(f"{given} holds no images")
            drafted = loaded.draft(views, indication=indication, age=age, sex=sex)
        except InputError as error:
            say(f"error: {error}")
            failures += 1
            continue
        print(_as_json(drafted) if as_json else _as_text(drafted), flush=True)
        if attention:
            name = stem(Path(drafted.image).name)
            names[name] += 1
            repeat = f".{names[name]}" if names[name] > 1 else ""
            drafted.save_attention(attention / f"{name}.attention{repeat}.png")
    raise typer.Exit(1 if failures else 0)


def _studies(paths: list[Path], together: bool) -> list[tuple[Path, list[Path]]]:
    """Each study's files, with the argument that they came from."""
    found = [(path, find_images(path) if path.is_dir() else [path]) for path in paths]
    if not together:
        return [(path, views) for path, files in found for views in [[f] for f in files] or [[]]]
    loose = [path for path in paths if not path.is_dir()]
    return [(path, loose) for path in loose[:1]] + [one for one in found if one[0].is_dir()]


def _as_json(drafted: "Draft") -> str:
    findings = {name: round(probability, 4) for name, probability in drafted.findings.items()}
    score = round(drafted.medclip_score, 4)
    return json.dumps(
        {
            "image": drafted.image,
            "report": drafted.report,
            "findings": findings,
            "medclip_score": score,
        }
    )


def _as_text(drafted: "Draft") -> str:
    findings = ", ".join(f"{name} ({p:.2f})" for name, p in drafted.findings.items()) or "none"
    score = f"MedCLIPScore: {drafted.medclip_score:.2f}"
    return "\n  ".join([drafted.image, drafted.report, f"Findings: {findings}", score])
