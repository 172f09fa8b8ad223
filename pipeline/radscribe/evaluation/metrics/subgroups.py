"""Accuracy by sex, age band, projection, scanner, site, year and month, and where groups differ."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.accuracy import accuracy, judged_findings
from radscribe.evaluation.metrics.intervals import MIN_CASES
from radscribe.evaluation.studies import ATTRIBUTES, ScoredStudy

MIN_STUDIES = 30
MAX_GROUPS = 20
OTHERS, UNKNOWN = "all others", "not recorded"

# Each band with the age at which the next one starts.
_AGE_BANDS = {"under 18": 18, "18 to 39": 40, "40 to 59": 60, "60 to 79": 80}
_OLDEST = "80 and over"


def subgroup_analysis(studies: Sequence[ScoredStudy]) -> dict[str, dict[str, Any]]:
    """`subgroups` and `subgroup_comparisons`, for each attribute that some study records.

    Every group's mean AUC covers the same findings: those that the two largest groups can judge.
    """
    subgroups, comparisons = {}, {}
    for attribute in (*ATTRIBUTES, "month"):
        groups = _groups(attribute, studies)
        if not (recorded := [members for name, members in groups.items() if name != UNKNOWN]):
            continue
        judged = (set(judged_findings(members)) for members in sorted(recorded, key=len)[-2:])
        shared = sorted(set.intersection(*judged))
        rows: list[Row] = [
            {"group": name} | accuracy(members, shared) for name, members in groups.items()
        ]
        for row in rows:
            row["too_few"] = row["studies"] < MIN_STUDIES or row["abnormal_studies"] < MIN_CASES
        subgroups[attribute] = rows
        comparisons[attribute] = {"findings": shared, "gaps": list(_gaps(rows[: len(recorded)]))}
    return {"subgroups": subgroups, "subgroup_comparisons": comparisons}


def _groups(attribute: str, studies: Sequence[ScoredStudy]) -> dict[str, list[ScoredStudy]]:
    """Each group's studies, in the order of its values. Beyond the largest, groups are merged."""

    def name(value: Any) -> str:
        if attribute != "age":
            return str(value)
        return next((band for band, end in _AGE_BANDS.items() if value < end), _OLDEST)

    values = [getattr(study, attribute) for study in studies]
    sizes = Counter(map(name, sorted(value for value in values if value not in (None, ""))))
    largest = dict(sizes.most_common(None if attribute == "month" else MAX_GROUPS))
    groups: dict[str, list[ScoredStudy]] = {group: [] for group in (*sizes, OTHERS, UNKNOWN)}
    for study, value in zip(studies, values, strict=True):
        if value in (None, ""):
            groups[UNKNOWN].append(study)
        else:
            groups[name(value) if name(value) in largest else OTHERS].append(study)
    return {group: members for group, members in groups.items() if members}


def _gaps(rows: list[Row]) -> Iterator[Row]:
    """The figures in which two groups' intervals do not overlap, each with its widest gap."""
    ends: dict[tuple[str, str | None], dict[str, list[float]]] = {}
    for row in rows:
        pooled = {
            key: row[key]["interval"] for key in ("recall", "false_call_rate", "cases_denied")
        }
        figures = {(key, None): interval for key, interval in (row["intervals"] | pooled).items()}
        figures |= {("auc", f["finding"]): f["intervals"]["auc"] for f in row["findings"]}
        for key in filter(figures.get, figures):
            ends.setdefault(key, {})[row["group"]] = figures[key]
    for (figure, finding), by_group in ends.items():
        top, lower = min((high, group) for group, (_, high) in by_group.items())
        bottom, higher = max((low, group) for group, (low, _) in by_group.items())
        if top < bottom:
            yield {"figure": figure, "finding": finding, "lower": lower, "higher": higher}
