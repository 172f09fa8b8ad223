"""The page, from a workspace's results. It shows a fixed number of examples, so it stays small."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from radscribe.core import artifacts, schemas
from radscribe.core.tables import read_table
from radscribe.evaluation.metrics.tally import plain
from radscribe.evaluation.metrics.verdict import SYSTEM_NAMES, delivered_model
from radscribe.evaluation.queries import connect
from radscribe.evaluation.review.cases import MAX_CHARACTERS, cases_by_outcome
from radscribe.evaluation.review.census import census
from radscribe.evaluation.review.filtering import filtered_rounds
from radscribe.evaluation.review.screening import screened_out
from radscribe.evaluation.templating import environment
from radscribe.text.labeler import Labeler


def render(workspace: Path, tau: float, labeler: Labeler) -> str:
    evaluation = json.loads((workspace / artifacts.EVALUATION).read_bytes())
    images = np.load(workspace / artifacts.IMAGES, mmap_mode="r")
    with connect(workspace) as db:
        from_tables = {
            "filtered": filtered_rounds(db, images, tau),
            "outcomes": cases_by_outcome(db, images, labeler),
            "data": census(db),
            "screened": screened_out(db, images),
        }
    encoder = read_table(workspace / artifacts.ENCODER_AUC, expect=("label", "auc")).rows
    template = environment(Path(__file__).with_name("templates")).get_template("page.html")
    return template.render(
        MAX_CHARACTERS=MAX_CHARACTERS,
        **from_tables,
        evaluation=evaluation,
        provenance=evaluation["provenance"],
        systems=_systems(evaluation),
        test_auc={row["label"]: row["auc"] for row in evaluation["classifier"]["labels"]},
        encoder_auc={row["label"]: _auc(row["auc"]) for row in encoder},
        rounds=schemas.read(workspace / artifacts.ROUNDS),
        scorer=json.loads((workspace / artifacts.SCORER_METRICS).read_bytes()),
        audit=json.loads((workspace / artifacts.AUDIT).read_bytes()),
        tau=tau,
    )


def _systems(evaluation: dict[str, Any]) -> list[tuple[str, str, dict[str, Any]]]:
    """Each row of the comparison: its style, its name and its scores."""
    if evaluation["teacher"]:
        student = delivered_model(evaluation["provenance"]).removeprefix("the ").capitalize()
        models = [("model", student, evaluation), ("teacher", "Teacher", evaluation["teacher"])]
    else:
        models = [("model", "Teacher", evaluation)]
    baselines = evaluation["baselines"]
    return [*models, *(("baseline", name, baselines[key]) for key, name in SYSTEM_NAMES.items())]


def _auc(cell: str) -> float | None:
    return plain(float(cell or "nan"))
