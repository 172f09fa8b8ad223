"""The page, from a workspace's results. It shows a fixed number of examples, so it stays small."""

import base64
import hashlib
import json
import math
from pathlib import Path
from typing import Any

import numpy as np

from radscribe.core import artifacts, schemas
from radscribe.core.tables import read_table
from radscribe.evaluation.metrics.findings import finding_names
from radscribe.evaluation.metrics.tally import plain
from radscribe.evaluation.metrics.verdict import SYSTEM_NAMES, delivered_model
from radscribe.evaluation.queries import connect
from radscribe.evaluation.review.cases import CASES_PER_GROUP, case_groups, embedded_cases
from radscribe.evaluation.review.census import census
from radscribe.evaluation.review.filtering import PairFilter, filtered_rounds
from radscribe.evaluation.review.marking import MAX_CHARACTERS
from radscribe.evaluation.review.pictures import MAX_SIDE
from radscribe.evaluation.review.screening import screened_out
from radscribe.evaluation.templating import environment
from radscribe.text.labeler import Labeler

_TEMPLATES = Path(__file__).with_name("templates")

# One row of the comparison: its CSS class, its name and its scores.
_System = tuple[str, str, dict[str, Any]]


def render(workspace: Path, tau: float, labeler: Labeler, keep: PairFilter | None = None) -> str:
    """`keep` is the run's pair filter, which the page applies at other values of tau."""
    evaluation = json.loads((workspace / artifacts.EVALUATION).read_bytes())
    images = np.load(workspace / artifacts.IMAGES, mmap_mode="r")
    with connect(workspace) as db:
        groups = case_groups(db, [row["finding"] for row in evaluation["findings"]])
        from_tables = {
            "filtered": filtered_rounds(db, images, tau, keep),
            "groups": groups,
            "cases": embedded_cases(db, groups, images, labeler),
            "data": census(db),
            "screened": screened_out(db, images),
        }
    encoder = read_table(workspace / artifacts.ENCODER_AUC, expect=("label", "auc")).rows
    systems = _systems(evaluation)
    script = (_TEMPLATES / "page.js").read_text("utf-8")
    template = environment(_TEMPLATES).get_template("page.html")
    return template.render(
        **from_tables,
        evaluation=evaluation,
        provenance=evaluation["provenance"],
        systems=systems,
        scale_top=_scale_top(systems),
        covered=finding_names(labeler),
        test_auc={row["label"]: row["auc"] for row in evaluation["classifier"]["labels"]},
        encoder_auc={row["label"]: plain(float(row["auc"] or "nan")) for row in encoder},
        rounds=schemas.read(workspace / artifacts.ROUNDS),
        scorer=json.loads((workspace / artifacts.SCORER_METRICS).read_bytes()),
        audit=json.loads((workspace / artifacts.AUDIT).read_bytes()),
        tau=tau,
        image_side=min(images.shape[-1], MAX_SIDE),
        # The page's content security policy lets only the script with this hash run.
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        MAX_CHARACTERS=MAX_CHARACTERS,
        CASES_PER_GROUP=CASES_PER_GROUP,
    )


def _systems(evaluation: dict[str, Any]) -> list[_System]:
    """The delivered model, the run's other models without repeats, and the baselines."""
    provenance = evaluation["provenance"]
    systems = [("model", f"Delivered: {delivered_model(provenance)}", evaluation)]
    variants = provenance.get("models", {})
    listed = [variants.get("best")]
    for name, scores in evaluation["models"].items():
        if (variant := variants.get(name, name)) not in listed:
            listed.append(variant)
            systems.append(("teacher", name.capitalize(), scores))
    baselines = evaluation["baselines"]
    return [*systems, *(("baseline", name, baselines[key]) for key, name in SYSTEM_NAMES.items())]


def _scale_top(systems: list[_System]) -> float:
    """F1 and BLEU share one scale, which ends at the first fifth that holds every interval."""
    highest = max(
        max(scores[key], *scores["intervals"][key])
        for _, _, scores in systems
        for key in ("f1_micro", "bleu_4")
    )
    return max(1, math.ceil(5 * float(highest))) / 5
