"""Audit the pseudo-reports against the hidden reports, which no other stage reads, and write the
page that shows what the model and self-training did."""

from pathlib import Path

from radscribe.core import artifacts
from radscribe.core.files import atomic_write, write_json
from radscribe.core.params import Params
from radscribe.evaluation.metrics.audit import audit_run
from radscribe.evaluation.review.page import render
from radscribe.text.labeler import Labeler
from stages.run import stage


@stage
def main(params: Params) -> None:
    labeler = Labeler(artifacts.PHRASES)
    write_json(artifacts.AUDIT, audit := audit_run(labeler))
    for entry in audit["rounds"]:
        print(f"Round {entry['round']}: {entry['verdict']}")
    if not audit["rounds"]:
        print("No pseudo-report has a hidden report to be checked against.")
    pair_filter = params.part("filters", params.active_profile.selection.filter)
    page = render(Path(), params.tau, labeler, pair_filter)
    with atomic_write(artifacts.PAGE) as partial:
        partial.write_text(page, encoding="utf-8")
    print(f"Open {artifacts.PAGE} to review this run.")
