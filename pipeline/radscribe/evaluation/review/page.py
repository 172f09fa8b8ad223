"""The page, from a workspace's results. It shows a fixed number of examples, so it stays small."""

import base64
import hashlib
import json
import math
from functools import partial
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.evaluation.metrics import verdict
from radscribe.evaluation.metrics.findings import finding_names
from radscribe.evaluation.queries import connect
from radscribe.evaluation.review import cases, pictures
from radscribe.evaluation.review.census import census
from radscribe.evaluation.review.filtering import LEVELS_PER_UNIT, PairFilter, filtered_rounds
from radscribe.evaluation.review.marking import MAX_CHARACTERS
from radscribe.evaluation.templating import environment
from radscribe.text.labeler import Labeler

_TEMPLATES = Path(__file__).with_name("templates")


def render(workspace: Path, tau: float, labeler: Labeler, keep: PairFilter) -> str:
    """`keep` is the run's pair filter, which the page applies at other values of tau."""
    evaluation = json.loads((workspace / artifacts.EVALUATION).read_bytes())
    images = RowFile(workspace / artifacts.IMAGES)
    systems, script = verdict.systems(evaluation), (_TEMPLATES / "page.js").read_text("utf-8")
    templates = environment(_TEMPLATES)
    templates.filters["films"] = partial(pictures.films, images)
    templates.filters["overlay"] = pictures.attention_overlay
    with connect(workspace) as db:
        groups = cases.case_groups(db, [row["finding"] for row in evaluation["findings"]])
        return templates.get_template("page.html").render(
            filtered=list(filtered_rounds(db, tau, keep)),
            groups=groups,
            cases=cases.embedded_cases(db, groups, labeler),
            with_a_side=cases.studies_with_a_side(db),
            data=census(db),
            evaluation=evaluation,
            provenance=evaluation["provenance"],
            systems=systems,
            scale_top=_scale_top(systems),
            covered=finding_names(labeler),
            test_auc={row["label"]: row["auc"] for row in evaluation["classifier"]["labels"]},
            rounds=schemas.read(workspace / artifacts.ROUNDS),
            scorer=json.loads((workspace / artifacts.SCORER_METRICS).read_bytes()),
            audit=json.loads((workspace / artifacts.AUDIT).read_bytes()),
            tau=tau,
            image_side=min(len(images.row(0)), pictures.MAX_SIDE),
            # The page's content security policy lets only the script with this hash run.
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            MAX_CHARACTERS=MAX_CHARACTERS,
            CASES_PER_GROUP=cases.CASES_PER_GROUP,
            LEVELS_PER_UNIT=LEVELS_PER_UNIT,
        )


def _scale_top(systems: list[tuple[str, str, verdict.Evaluation]]) -> float:
    """F1 and BLEU share one scale, which ends at the first fifth that holds every interval."""
    highest = max(
        max(scores[key], *scores["intervals"][key])
        for _, _, scores in systems
        for key in ("f1_micro", "bleu_4")
    )
    return max(1, math.ceil(5 * float(highest))) / 5
