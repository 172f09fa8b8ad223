"""Test results by sex, age band, projection, scanner, site and year."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.bootstrap import estimate, resampled
from radscribe.evaluation.metrics.findings import all_right
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Tally, ratio

ATTRIBUTES = ("sex", "age", "projection", "scanner", "site", "year")
MIN_STUDIES = 30
MAX_GROUPS = 20
OTHERS, UNKNOWN = "all others", "not recorded"

# Each band with the age at which the next one starts.
_AGE_BANDS = {"under 18": 18, "18 to 39": 40, "40 to 59": 60, "60 to 79": 80}
_OLDEST = "80 and over"


def by_subgroup(
    column: Callable[[str], list[Any]], score: Callable[[list[int]], dict[str, Any]]
) -> dict[str, list[dict[str, Any]]]:
    """The `score` of each group's rows. An attribute that no study records is left out."""
    groups = {attribute: _groups(attribute, column(attribute)) for attribute in ATTRIBUTES}
    return {
        attribute: [{"group": name} | score(rows) for name, rows in named.items()]
        for attribute, named in groups.items()
        if named.keys() != {UNKNOWN}
    }


def _groups(attribute: str, values: list[Any]) -> dict[str, list[int]]:
    """Each group's rows, in the order of its values. Beyond the largest, groups are merged."""

    def name(value: Any) -> str:
        if attribute != "age":
            return str(value)
        return next((band for band, end in _AGE_BANDS.items() if value < end), _OLDEST)

    recorded = {row: value for row, value in enumerate(values) if value not in (None, "")}
    sizes = Counter(map(name, sorted(recorded.values())))
    largest = dict(sizes.most_common(MAX_GROUPS))
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if row not in recorded:
            rows[UNKNOWN].append(row)
        else:
            rows[name(value) if name(value) in largest else OTHERS].append(row)
    return {group: rows[group] for group in (*sizes, OTHERS, UNKNOWN) if group in rows}


def subgroup_results(studies: Sequence[Row], tally: Tally) -> dict[str, list[dict[str, Any]]]:
    """`tally` is the drafts' `finding_tally`."""
    counts = tally | {"all_right": all_right(tally).astype(float)}

    def score(rows: list[int]) -> dict[str, Any]:
        patients = [studies[row]["patient_id"] for row in rows]
        sums = resampled({key: column[rows] for key, column in counts.items()}, patients)
        right, drafted, cases = (sums[key].sum(axis=1) for key in ("right", "drafted", "cases"))
        abnormal = int(tally["cases"][rows].any(axis=1).sum())
        return {
            "studies": len(rows),
            "patients": len(set(patients)),
            "abnormal_studies": abnormal,
            "f1_micro": estimate(ratio(2 * right, drafted + cases)),
            "precision": estimate(ratio(right, drafted)),
            "recall": estimate(ratio(right, cases)),
            "all_right": estimate(sums["all_right"] / sums["studies"]),
            "too_few": len(rows) < MIN_STUDIES or abnormal < MIN_CASES,
        }

    return by_subgroup(lambda attribute: [study[attribute] for study in studies], score)
