"""The page, from a workspace's results. It shows a fixed number of examples, so it stays small."""

import json
from functools import partial
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.evaluation.queries import connect
from radscribe.evaluation.review import cases, pictures
from radscribe.evaluation.review.census import census
from radscribe.evaluation.review.filtering import LEVELS_PER_UNIT, PairFilter, filtered_rounds
from radscribe.evaluation.review.marking import MAX_CHARACTERS
from radscribe.evaluation.templating import render_page
from radscribe.text.labeler import Labeler


def render(workspace: Path, tau: float, labeler: Labeler, pair_filter: PairFilter) -> str:
    evaluation, scorer, audit = (
        json.loads((workspace / path).read_bytes())
        for path in (artifacts.EVALUATION, artifacts.SCORER_METRICS, artifacts.AUDIT)
    )
    images, findings = (
        RowFile(workspace / artifacts.IMAGES),
        evaluation["default_drafts"]["findings"],
    )
    with connect(workspace) as db:
        groups = cases.case_groups(db, list(findings))
        return render_page(
            "review.html",
            Path(__file__).with_name("templates"),
            evaluation=evaluation,
            provenance=evaluation["provenance"],
            rounds=schemas.read(workspace / artifacts.ROUNDS),
            scorer=scorer,
            audit=audit,
            tau=tau,
            filter_description=pair_filter.description,
            filtered=list(filtered_rounds(db, tau, pair_filter)),
            groups=groups,
            cases=cases.embedded_cases(db, groups, labeler),
            with_a_side=cases.studies_with_a_side(db),
            data=census(db),
            radiograph=partial(pictures.radiograph, images),
            overlay=pictures.attention_overlay,
            image_side=min(len(images.row(0)), pictures.MAX_SIDE),
            MAX_CHARACTERS=MAX_CHARACTERS,
            CASES_PER_GROUP=cases.CASES_PER_GROUP,
            LEVELS_PER_UNIT=LEVELS_PER_UNIT,
        )
