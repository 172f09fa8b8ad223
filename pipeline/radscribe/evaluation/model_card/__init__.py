"""The delivered model folder: a round's model, the scorer, the user's phrases and a model card."""

import re
import shutil
from pathlib import Path
from typing import Any

from radscribe import __version__
from radscribe.core import artifacts, manifest
from radscribe.evaluation.metrics import subgroups, verdict
from radscribe.evaluation.templating import environment

# The names of sites and scanners come from DICOM headers, and can identify a clinic or a person.
_NUMBERED = ("scanner", "site")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]")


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
    has_input_check = (folder / artifacts.INPUT_CHECK.name).is_dir()
    deidentified = bool(description.get("decoding", {}).get("deidentify"))
    card = render_card(provenance, evaluation, has_input_check, deidentified)
    (folder / "README.md").write_text(card, encoding="utf-8")


def render_card(
    provenance: dict[str, Any],
    evaluation: dict[str, Any],
    has_input_check: bool,
    deidentified: bool,
) -> str:
    templates = environment(Path(__file__).parent)
    templates.filters["text"] = _as_text
    others = evaluation.get("models", {})
    systems = {
        "this model": evaluation,
        "its teacher": evaluation["teacher"],
        "supervised": others.get("supervised"),
        **evaluation["baselines"],
    }
    return templates.get_template("card.md.jinja").render(
        run=provenance,
        evaluation=evaluation,
        budget=verdict.label_budget(provenance),
        delivered=verdict.delivered_model(provenance),
        systems={name: scores for name, scores in systems.items() if scores},
        subgroups=_without_site_names(evaluation.get("subgroups", {})),
        has_input_check=has_input_check,
        deidentified=deidentified,
        version=__version__,
    )


def _without_site_names(
    results: dict[str, list[dict[str, Any]]],
) -> dict[str, list[dict[str, Any]]]:
    def shown(attribute: str, place: int, group: str) -> str:
        is_name = attribute in _NUMBERED and group not in (subgroups.OTHERS, subgroups.UNKNOWN)
        return f"number {place}" if is_name else group

    return {
        attribute: [
            row | {"group": shown(attribute, place, row["group"])}
            for place, row in enumerate(rows, 1)
        ]
        for attribute, rows in results.items()
    }


def _as_text(value: object) -> str:
    """Escape a user's text, so that Markdown shows it as written and it stays in its cell."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(str(value).split()))
