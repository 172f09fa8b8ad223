"""What became of each finding of each test study: a hit, a miss or a false call."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import pyarrow as pa

from radscribe.core import artifacts, schemas
from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.findings import is_abnormal_outside_labels, label_all, sides
from radscribe.evaluation.metrics.pairs import Pairs
from radscribe.text.labeler import Labeler, ReportLabels

_SCHEMA = pa.schema(
    dict.fromkeys(("study_id", "finding", "outcome", "side", "reference", "report"), pa.string()),
    metadata=schemas.TEST_PREDICTIONS.metadata,
)


@dataclass(frozen=True)
class Outcome:
    finding: str | None
    """None for a normal study, and for the miss of an abnormality that has no label."""
    outcome: str
    """One of hit, miss and false call, or normal for a study where neither report has a finding."""
    side: str | None = None
    """For a hit that the reference puts on one side: correct, wrong or omitted."""


def outcomes_of(draft: ReportLabels, reference: ReportLabels) -> list[Outcome]:
    """One outcome for each finding that either report has."""

    def of(finding: str) -> Outcome:
        if finding not in draft.found:
            return Outcome(finding, "miss")
        if finding not in reference.found:
            return Outcome(finding, "false call")
        true, named = sides(reference, finding), sides(draft, finding)
        side = "correct" if named == true else "wrong" if named else "omitted"
        return Outcome(finding, "hit", side if len(true) == 1 else None)

    unlabelled = [Outcome(None, "miss")] if is_abnormal_outside_labels(reference) else []
    return [*map(of, sorted(draft.found | reference.found)), *unlabelled]


def write_outcomes(workspace: Path, pairs: Pairs, labeler: Labeler) -> None:
    schemas.write(workspace / artifacts.TEST_OUTCOMES, _rows(pairs, labeler), _SCHEMA)


def _rows(pairs: Pairs, labeler: Labeler) -> Iterator[Row]:
    whole_reports = pairs.whole_reports
    drafts, references = label_all(pairs.drafts, labeler), label_all(whole_reports, labeler)
    for i, study in enumerate(pairs.study_ids):
        texts = {"study_id": study, "reference": whole_reports[i], "report": pairs.drafts[i]}
        for outcome in outcomes_of(drafts[i], references[i]) or [Outcome(None, "normal")]:
            yield texts | asdict(outcome)
