"""The offline page of a validation. It shows a fixed number of studies, so it stays small."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from radscribe.data.images import pixels
from radscribe.data.images.limits import UnusableImage
from radscribe.evaluation.review import pictures
from radscribe.evaluation.templating import environment
from radscribe.site.studies import SiteStudy, scored

EXAMPLES = 4
_CURVE_POINTS = 200


def render(result: dict[str, Any], studies: Sequence[SiteStudy]) -> str:
    names = [row["finding"] for row in result["findings"]]
    here = Path(__file__).parent
    template = environment(here, here.with_name("evaluation")).get_template("page.html")
    return template.render(
        result=result,
        curves={name: _roc(studies, name) for name in names},
        disagreements=[group for name in names for group in _disagreements(studies, name)],
        EXAMPLES=EXAMPLES,
    )


def _roc(studies: Sequence[SiteStudy], name: str) -> list[list[float]]:
    probability, ill, _ = scored(studies, name)
    if len(set(ill)) < 2:
        return []
    points = np.column_stack(roc_curve(ill, probability)[:2])
    kept = np.linspace(0, len(points) - 1, min(len(points), _CURVE_POINTS)).astype(int)
    return list(points[kept].tolist())


def _disagreements(studies: Sequence[SiteStudy], name: str) -> Iterator[dict[str, Any]]:
    """The missed cases from the least likely, and the false calls from the most likely."""
    ranked = sorted(scored(studies, name)[2], key=lambda study: study.probabilities[name])
    groups = {
        "missed": [one for one in ranked if one.labels[name] and name not in one.findings],
        "stated wrongly": [s for s in ranked[::-1] if not s.labels[name] and name in s.findings],
    }
    for kind, wrong in groups.items():
        if wrong:
            shown = [(study, _picture(study)) for study in wrong[:EXAMPLES]]
            yield {"finding": name, "kind": kind, "count": len(wrong), "shown": shown}


def _picture(study: SiteStudy) -> str | None:
    """A ledger's studies have no file."""
    with suppress(UnusableImage):
        if study.image_path:
            film = pixels.decode(Path(study.image_path), pictures.MAX_SIDE)
            return pictures.radiograph(film.pixels)
    return None
