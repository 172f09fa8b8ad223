"""Test results by sex, age band, projection, scanner, site and year."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.bootstrap import estimate, resampled
from radscribe.evaluation.metrics.findings import all_right, f1_micro
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Tally, ratio

# Each column of the study table that defines groups, with its title.
ATTRIBUTES = {
    "sex": "Sex",
    "age": "Age",
    "projection": "Projection",
    "scanner": "Scanner",
    "site": "Site",
    "year": "Year",
}
MIN_STUDIES = 30
MAX_GROUPS = 20
OTHERS, UNKNOWN = "all others", "not recorded"

# Each band with the age at which the next one starts.
_AGE_BANDS = {"under 18": 18, "18 to 39": 40, "40 to 59": 60, "60 to 79": 80}
_OLDEST = "80 and over"


def subgroup_results(studies: Sequence[Row], tally: Tally) -> dict[str, list[dict[str, Any]]]:
    """`tally` is the drafts' `finding_tally`. An attribute that no study records is left out."""
    counts = {key: tally[key] for key in ("studies", "drafted", "cases", "right")}
    counts["all_right"] = all_right(tally)
    return {
        attribute: [
            {"group": group}
            | _scores(
                {key: column[rows] for key, column in counts.items()},
                [studies[row]["patient_id"] for row in rows],
            )
            for group, rows in groups(attribute, [study[attribute] for study in studies]).items()
        ]
        for attribute in ATTRIBUTES
        if any(_is_recorded(study[attribute]) for study in studies)
    }


def _is_recorded(value: object) -> bool:
    return value is not None and value != ""


def groups(attribute: str, values: list[Any]) -> dict[str, list[int]]:
    """Each group's rows, in the order of its values. Beyond the largest, groups are merged."""

    def name(value: Any) -> str:
        if attribute != "age":
            return str(value)
        return next((band for band, end in _AGE_BANDS.items() if value < end), _OLDEST)

    sizes = Counter(map(name, sorted(filter(_is_recorded, values))))
    largest = dict(sizes.most_common(MAX_GROUPS))
    rows = defaultdict(list)
    for row, value in enumerate(values):
        if not _is_recorded(value):
            rows[UNKNOWN].append(row)
        else:
            rows[name(value) if name(value) in largest else OTHERS].append(row)
    return {group: rows[group] for group in (*sizes, OTHERS, UNKNOWN) if group in rows}


def _scores(tally: Tally, patients: list[str]) -> dict[str, Any]:
    sums = resampled(tally, patients)
    right, drafted, cases = (sums[key].sum(axis=1) for key in ("right", "drafted", "cases"))
    abnormal = int(tally["cases"].any(axis=1).sum())
    f1, undefined = f1_micro(sums), float("nan")
    f1[drafted + cases == 0] = undefined
    return {
        "studies": len(patients),
        "patients": len(set(patients)),
        "abnormal_studies": abnormal,
        "f1_micro": estimate(f1),
        "precision": estimate(ratio(right, drafted, undefined)),
        "recall": estimate(ratio(right, cases, undefined)),
        "all_right": estimate(sums["all_right"] / sums["studies"]),
        "too_few": len(patients) < MIN_STUDIES or abnormal < MIN_CASES,
    }
