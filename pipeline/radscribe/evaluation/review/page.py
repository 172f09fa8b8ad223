"""The page, from a workspace's results. It shows a fixed number of examples, so it stays small."""

import base64
import hashlib
import json
import math
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.evaluation.metrics import verdict
from radscribe.evaluation.metrics.findings import finding_names
from radscribe.evaluation.queries import connect
from radscribe.evaluation.review import cases
from radscribe.evaluation.review.census import census
from radscribe.evaluation.review.filtering import LEVELS_PER_UNIT, PairFilter, filtered_rounds
from radscribe.evaluation.review.marking import MAX_CHARACTERS
from radscribe.evaluation.review.pictures import MAX_SIDE
from radscribe.evaluation.review.screening import screened_out
from radscribe.evaluation.templating import environment
from radscribe.text.labeler import Labeler

_TEMPLATES = Path(__file__).with_name("templates")


def render(workspace: Path, tau: float, labeler: Labeler, keep: PairFilter | None = None) -> str:
    """`keep` is the run's pair filter, which the page applies at other values of tau."""
    evaluation = json.loads((workspace / artifacts.EVALUATION).read_bytes())
    images = RowFile(workspace / artifacts.IMAGES)
    with connect(workspace) as db:
        groups = cases.case_groups(db, [row["finding"] for row in evaluation["findings"]])
        from_tables = {
            "filtered": filtered_rounds(db, images, tau, keep),
            "groups": groups,
            "cases": cases.embedded_cases(db, groups, images, labeler),
            "with_a_side": cases.studies_with_a_side(db),
            "data": census(db),
            "screened": screened_out(db, images),
        }
    systems = verdict.systems(evaluation)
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
        rounds=schemas.read(workspace / artifacts.ROUNDS),
        scorer=json.loads((workspace / artifacts.SCORER_METRICS).read_bytes()),
        audit=json.loads((workspace / artifacts.AUDIT).read_bytes()),
        tau=tau,
        image_side=min(len(images.row(0)), MAX_SIDE),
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
