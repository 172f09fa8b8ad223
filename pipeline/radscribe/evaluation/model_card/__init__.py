"""The delivered model folder: a round's model, the scorer, the user's phrases and a model card."""

import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from radscribe import __version__
from radscribe.core import manifest
from radscribe.evaluation.metrics.printout import number, span


def assemble(
    folder: Path,
    parts: list[Path],
    phrases: Path,
    provenance: dict[str, Any],
    evaluation: dict[str, Any],
) -> None:
    """Complete a `folder` that holds a saved model. Each of `parts` is copied into it."""
    for part in parts:
        shutil.copytree(part, folder / part.name, copy_function=shutil.copyfile)
    # The folder always has a file, since an empty one would not survive DVC or a zip.
    (folder / "phrases").mkdir(exist_ok=True)
    (folder / "phrases/README.md").write_text("The phrases that were added to the labeler's own.\n")
    for kind in ("mention", "unmention"):
        if (phrases / kind).is_dir():
            shutil.copytree(
                phrases / kind,
                folder / "phrases" / kind,
                copy_function=shutil.copyfile,
                dirs_exist_ok=True,
            )
    description = manifest.read_description(folder / "model.json")
    needed = sorted(
        f for f in folder.rglob("*") if f.is_file() and f.name not in ("model.json", "README.md")
    )
    checksums = {file.relative_to(folder).as_posix(): manifest.checksum(file) for file in needed}
    manifest.write_description(
        folder / "model.json", description | {"provenance": provenance, "sha256": checksums}
    )
    (folder / "README.md").write_text(_card(provenance, evaluation), encoding="utf-8")


def _card(provenance: dict[str, Any], evaluation: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(number=number, span=span)
    template = environment.from_string(files(__name__).joinpath("card.md.jinja").read_text("utf-8"))
    systems = {"this model": evaluation, "its teacher": evaluation["teacher"]} | evaluation[
        "baselines"
    ]
    return template.render(
        run=provenance,
        evaluation=evaluation,
        systems={name: scores for name, scores in systems.items() if scores},
        version=__version__,
    )
