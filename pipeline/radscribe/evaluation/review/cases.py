"""Test cases for the page: reference and draft with their findings marked."""

import hashlib
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.metrics.findings import sides
from radscribe.evaluation.review import pictures
from radscribe.text.labeler import Labeler, ReportLabels

CASES_PER_OUTCOME = 6
MAX_CHARACTERS = 3000

OUTCOMES = {
    "right": "Every finding correct",
    "side": "Correct findings, but not on the reference's side",
    "missed": "A finding missed",
    "invented": "A finding invented",
    "both": "Findings both missed and invented",
    "normal": "No finding in either report",
}

_DETAILS = """
    SELECT image_rows[1], attention, medclip_score
    FROM predictions JOIN studies USING (study_id) WHERE model = 'best' AND study_id = ?
"""


@dataclass(frozen=True)
class Piece:
    """A stretch of a report. `mark` is right, side, missed or invented where it names a finding."""

    text: str
    mark: str | None = None
    finding: str | None = None


def marks(draft: ReportLabels, reference: ReportLabels) -> dict[str, str]:
    """What became of each finding that either report has."""
    result = {}
    for finding in sorted(draft.found | reference.found):
        side = sides(reference, finding)
        if finding not in draft.found:
            result[finding] = "missed"
        elif finding not in reference.found:
            result[finding] = "invented"
        else:
            result[finding] = (
                "side" if len(side) == 1 and sides(draft, finding) != side else "right"
            )
    return result


def pieces(report: str, labels: ReportLabels, marked: dict[str, str]) -> list[Piece]:
    """The report, cut at the mentions that assert or suspect a finding."""
    result, done = [], 0
    for mention in sorted(labels.mentions, key=lambda one: (one.start, -one.end)):
        shown = mention.start >= done and mention.end <= MAX_CHARACTERS
        if shown and mention.status != "negative" and mention.label in marked:
            result.append(Piece(report[done : mention.start]))
            result.append(Piece(mention.text, marked[mention.label], mention.label))
            done = mention.end
    cut = " [cut]" if len(report) > MAX_CHARACTERS else ""
    return [*result, Piece(report[done:MAX_CHARACTERS] + cut)]


def _outcome(marked: dict[str, str]) -> str:
    kinds = set(marked.values())
    if {"missed", "invented"} <= kinds:
        return "both"
    return next(
        (kind for kind in ("missed", "invented", "side", "right") if kind in kinds), "normal"
    )


def cases_by_outcome(
    db: duckdb.DuckDBPyConnection, images: NDArray[np.uint8], labeler: Labeler
) -> list[dict[str, Any]]:
    """How many test studies had each outcome, with examples picked by a hash and not by merit."""
    query = "SELECT study_id, report, reference FROM predictions WHERE model = 'best'"
    rows = sorted(
        db.sql(query).fetchall(), key=lambda row: hashlib.sha256(row[0].encode()).digest()
    )
    counts: dict[str, int] = defaultdict(int)
    examples = defaultdict(list)
    for study, draft, reference in rows:
        drafted, truth = labeler.label(draft), labeler.label(reference)
        marked = marks(drafted, truth)
        outcome = _outcome(marked)
        counts[outcome] += 1
        if counts[outcome] <= CASES_PER_OUTCOME:
            image_row, attention, score = db.execute(_DETAILS, [study]).fetchall()[0]
            examples[outcome].append(
                {
                    "study_id": study,
                    "image": pictures.radiograph(images[image_row]),
                    "attention": pictures.attention_overlay(attention),
                    "score": score,
                    "marks": marked,
                    "reference": pieces(reference, truth, marked),
                    "draft": pieces(draft, drafted, marked),
                }
            )
    return [
        {"key": key, "title": title, "count": counts[key], "cases": examples[key]}
        for key, title in OUTCOMES.items()
        if counts[key]
    ]
