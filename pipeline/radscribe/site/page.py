"""The folder of a validation: an offline page with every mistake, and a row for each study."""

import shutil
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from sklearn.metrics import roc_curve

from radscribe.core import schemas
from radscribe.core.files import atomic_write
from radscribe.core.outputs import check_folder
from radscribe.core.schemas import Row
from radscribe.data.images import pixels
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources.ingest import map_in_threads, storable
from radscribe.evaluation.metrics.accuracy import probabilities
from radscribe.evaluation.review import marking, pictures
from radscribe.evaluation.studies import ScoredStudy
from radscribe.evaluation.templating import render_page
from radscribe.evaluation.training_record import keyed_pseudonym, site_key
from radscribe.site.summary import TEMPLATES
from radscribe.text.labeler import Labeler

FILM_SIDE = 768
EMBEDDED_BYTES = 30_000_000
"""The page holds the films of the worst mistakes. The rest lie beside it, so it opens quickly."""
_MISTAKES = ("ruled out though present", "missed", "on the wrong side", "stated wrongly")

_SIGNATURES = {
    "index.html": b"<title>radscribe: validation of ",
    "studies.parquet": b"stated_sides",
    "films/*.jpg": pictures.COMMENT,
}
_TEXT = pa.string()
_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("study_id", "patient_id", "image_path", "month"), _TEXT),
        **dict.fromkeys(("sex", "projection", "scanner", "site"), _TEXT),
        "age": pa.float32(),
        "year": pa.int32(),
        **dict.fromkeys(("reference", "whole_report", "report", "reason"), _TEXT),
        "labels": pa.map_(_TEXT, pa.bool_()),
        **dict.fromkeys(("probabilities", "check"), pa.map_(_TEXT, pa.float64())),
        "priority": pa.float64(),
        **dict.fromkeys(("findings", "ruled_out"), pa.list_(_TEXT)),
        **dict.fromkeys(("sides", "stated_sides"), pa.map_(_TEXT, _TEXT)),
    }
)


def prepare_folder(out: Path, inputs: Iterable[Path | None]) -> None:
    """Drafting is slow, so a folder that cannot be used is refused first."""
    check_folder(out, _SIGNATURES, inputs)
    out.mkdir(parents=True, exist_ok=True)


def write_folder(out: Path, result: Row, studies: Sequence[ScoredStudy], labeler: Labeler) -> None:
    key = site_key()
    keyed = (replace(study, patient_id=keyed_pseudonym(key, study.patient_id)) for study in studies)
    rows = ({name: getattr(study, name) for name in _SCHEMA.names} for study in keyed)
    filled = (storable({name: cell for name, cell in row.items() if cell != ""}) for row in rows)
    schemas.write(out / "studies.parquet", filled, _SCHEMA)
    names = [row["finding"] for row in result["findings"]]
    mistaken = [(mistakes, study) for study in studies if (mistakes := sorted(_mistakes(study)))]
    mistaken.sort(key=lambda pair: (pair[0][0], pair[1].study_id))
    shutil.rmtree(out / "films", ignore_errors=True)
    films = _films([study for _, study in mistaken], out)
    cases = [
        _case(study, film, labeler) | {"groups": [(names.index(n), kind) for kind, n in mistakes]}
        for (mistakes, study), film in zip(mistaken, films, strict=True)
    ]
    page = render_page(
        "validation.html",
        TEMPLATES,
        result=result,
        curves={name: _roc(studies, name) for name in names},
        groups=Counter(group for case in cases for group in case["groups"]),
        cases=cases,
        MISTAKES=_MISTAKES,
    )
    with atomic_write(out / "index.html") as partial:
        partial.write_text(page, "utf-8", errors="backslashreplace")


def _mistakes(study: ScoredStudy) -> Iterator[tuple[int, str]]:
    """Each finding that the draft has wrong, with the kind's place in `_MISTAKES`."""
    cases, stated = study.cases, set(study.findings)
    false_calls = (stated & study.labels.keys()) - cases
    kinds = (cases.intersection(study.ruled_out), cases - stated, study.wrong_sides, false_calls)
    return ((kind, name) for kind, names in enumerate(kinds) for name in names)


def _case(study: ScoredStudy, film: str | None, labeler: Labeler) -> Row:
    of_findings = list(study.outcomes())
    return {
        "study": study,
        "film": film,
        "outcomes": of_findings,
        "reference": marking.pieces(study.whole_report, labeler, of_findings),
        "report": marking.pieces(study.report or "", labeler, of_findings, is_draft=True),
    }


def _films(studies: list[ScoredStudy], out: Path) -> Iterator[str | None]:
    """The address of each study's film, or None without one, as in a ledger."""

    def encoded(study: ScoredStudy) -> bytes | None:
        try:
            film = study.image_path and pixels.decode(Path(study.image_path), FILM_SIDE)
        except UnusableImage:
            return None
        return pictures.jpeg(film.pixels, FILM_SIDE) if film else None

    size = 0
    for number, jpeg in enumerate(map_in_threads(encoded, studies)):
        size += len(jpeg or b"")
        if jpeg and size > EMBEDDED_BYTES:
            with atomic_write(out / f"films/mistake-{number}.jpg") as partial:
                partial.write_bytes(jpeg)
            yield f"films/mistake-{number}.jpg"
        else:
            yield pictures.data_uri(jpeg, "jpeg") if jpeg else None


def _roc(studies: Sequence[ScoredStudy], name: str) -> list[list[float]]:
    scores = probabilities(studies, [name])[:, 0]
    ill = np.array([name in study.cases for study in studies])[~np.isnan(scores)]
    if len(set(ill)) < 2:
        return []
    return list(np.column_stack(roc_curve(ill, scores[~np.isnan(scores)])[:2]).tolist())
