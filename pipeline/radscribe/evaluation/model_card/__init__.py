"""The model card, which travels with the delivered model."""

import re
from pathlib import Path
from typing import Any

from radscribe import __version__
from radscribe.core import artifacts
from radscribe.evaluation.metrics import subgroups, verdict
from radscribe.evaluation.templating import environment

# The names of sites and scanners come from DICOM headers, and can identify a clinic or a person.
_NUMBERED = ("scanner", "site")
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&]")


def render(
    provenance: dict[str, Any], evaluation: dict[str, Any], description: dict[str, Any]
) -> str:
    """The card in Markdown. `description` is the folder's model.json, with its checksums."""
    templates = environment(Path(__file__).parent)
    templates.filters["text"] = _as_text
    return templates.get_template("card.md.jinja").render(
        run=provenance,
        evaluation=evaluation,
        systems=verdict.systems(evaluation),
        delivered=verdict.model_name(provenance, "best"),
        evidence=description["evidence"],
        not_assessed=description["not_assessed"],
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
