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
    card = render(provenance, evaluation, description | {"sha256": checksums})
    (folder / "README.md").write_text(card, encoding="utf-8")


def render(
    provenance: dict[str, Any], evaluation: dict[str, Any], description: dict[str, Any]
) -> str:
    """The card in Markdown. `description` is the folder's model.json, with its checksums."""
    templates = environment(Path(__file__).parent)
    templates.filters["text"] = _as_text
    return templates.get_template("card.md.jinja").render(
        run=evaluation["provenance"] | provenance,
        evaluation=evaluation,
        systems=verdict.systems(evaluation),
        delivered=verdict.model_name(provenance, "best"),
        evidence=description.get("evidence", {}),
        not_assessed=description.get("not_assessed", {}),
        subgroups=_without_site_names(evaluation["subgroups"]),
        has_input_check=any(
            name.startswith(f"{artifacts.INPUT_CHECK.name}/") for name in description["sha256"]
        ),
        deidentified=description["decoding"]["deidentify"],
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
