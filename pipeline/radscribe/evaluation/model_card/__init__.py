"""The model card, which travels with the delivered model."""

import re
from pathlib import Path
from typing import Any

from radscribe import __version__
from radscribe.core import artifacts
from radscribe.evaluation.templating import environment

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
        description=description,
        has_input_check=any(
            name.startswith(f"{artifacts.INPUT_CHECK.name}/") for name in description["sha256"]
        ),
        version=__version__,
    )


def _as_text(value: object) -> str:
    """Escape a user's text, so that Markdown shows it as written and it stays in its cell."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(str(value).split()))
