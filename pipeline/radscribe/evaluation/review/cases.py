"""The test cases on the page, in groups by outcome and by finding."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb

from radscribe.core.arrays import RowFile
from radscribe.evaluation.outcomes import outcomes_of
from radscribe.evaluation.review import marking, pictures
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader

CASES_PER_GROUP = 6

_BY_STUDY = "OVER (PARTITION BY study_id)"
# Each group's title, and the clause that selects its rows of the `outcomes` view.
_STUDY_GROUPS = {
    "miss": ("A finding missed", "WHERE outcome = 'miss'"),
    "false-call": ("A false call", "WHERE outcome = 'false call'"),
    "both": (
        "Both a miss and a false call",
        f"QUALIFY bool_or(outcome = 'miss') {_BY_STUDY} "
        f"AND bool_or(outcome = 'false call') {_BY_STUDY}",
    ),
    "side": ("A finding on the wrong side", "WHERE side = 'wrong'"),
    "hit": ("Every finding a hit", f"QUALIFY bool_and(outcome = 'hit') {_BY_STUDY}"),
    "normal": ("No finding in either report", "WHERE outcome = 'normal'"),
}
_FINDING_GROUPS = {"hit": "Hits", "miss": "Misses", "false call": "False calls"}

_DETAILS = """
    SELECT study_id, report, reference, attention, medclip_score, confidence, strict_report,
        image_rows, views
    FROM (SELECT * EXCLUDE (reference) FROM predictions) JOIN studies USING (study_id)
    JOIN (SELECT DISTINCT study_id, reference FROM outcomes) USING (study_id)
    WHERE model = 'best' AND study_id IN (SELECT unnest(?::TEXT[])) ORDER BY md5(study_id)
"""


@dataclass(frozen=True)
class Group:
    key: str
    title: str
    finding: str | None
    count: int
    shown: list[str]
    """The studies that the page embeds. A hash picks them, so they are not chosen by merit."""
    command: str
    """The shell command that lists the whole group."""


def case_groups(db: duckdb.DuckDBPyConnection, findings: Sequence[str]) -> list[Group]:
    """The groups of whole studies, then each finding's hits, misses and false calls."""

    def group(key: str, title: str, clause: str, finding: str | None = None) -> Group:
        query = f"FROM outcomes {clause}"
        studies = db.sql(query).select("study_id").distinct()
        shown = studies.order("md5(study_id)").limit(CASES_PER_GROUP).fetchall()
        ids = [study for (study,) in shown]
        return Group(f"cases-{key}", title, finding, len(studies), ids, _command(query))

    groups = [group(key, title, clause) for key, (title, clause) in _STUDY_GROUPS.items()]
    for number, finding in enumerate(findings, 1):
        literal = finding.replace("'", "''")
        for outcome, title in _FINDING_GROUPS.items():
            clause = f"WHERE finding = '{literal}' AND outcome = '{outcome}'"
            groups.append(group(f"{number}-{outcome.replace(' ', '-')}", title, clause, finding))
    return groups


def studies_with_a_side(db: duckdb.DuckDBPyConnection) -> int:
    """How many drafts could have a side wrong: those that give one to a one-sided hit."""
    return len(db.sql("SELECT DISTINCT study_id FROM outcomes WHERE side IN ('correct', 'wrong')"))


def embedded_cases(
    db: duckdb.DuckDBPyConnection,
    groups: Sequence[Group],
    images: RowFile,
    labeler: Labeler,
) -> list[dict[str, Any]]:
    """Each study that a group shows, once, with the keys of those groups."""
    reader = SentenceReader(labeler)
    shown = sorted({study for group in groups for study in group.shown})
    cases = []
    for row in db.execute(_DETAILS, [shown]).fetchall():
        study, draft, reference, attention, score, confidence, strict, *stored = row
        drafted, truth = labeler.label(draft), labeler.label(reference)
        outcomes = outcomes_of(drafted, truth)
        unchecked = marking.unchecked_sentences(draft, reader)
        cases.append(
            {
                "study_id": study,
                "groups": [group.key for group in groups if study in group.shown],
                "films": pictures.films(images, *stored),
                "attention": pictures.attention_overlay(attention),
                "score": score,
                "confidence": confidence,
                "strict": strict,
                "outcomes": outcomes,
                "unchecked": bool(unchecked),
                "reference": marking.pieces(reference, truth, outcomes),
                "draft": marking.pieces(draft, drafted, outcomes, unchecked),
            }
        )
    return cases


def _command(query: str) -> str:
    """Double quotes read best, but a shell would expand some characters of a user's finding."""
    is_plain = re.fullmatch(r"[\w '=()-]+", query)
    return f'radscribe sql "{query}"' if is_plain else f"radscribe sql {shlex.quote(query)}"
