"""Whether a month's probabilities, refusals or scanners differ from those of the year before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from scipy.stats import fisher_exact, ks_2samp

from radscribe.evaluation.metrics.subgroups import MIN_STUDIES
from radscribe.evaluation.studies import ScoredStudy

_FALSE_ALARMS = 0.01
"""The most that an unchanged month risks being flagged, over all of its tests."""
# In a busy month, a change that is too small to matter is still significant.
_LEAST_KS_DISTANCE, _LEAST_SHARE = 0.1, 0.05


def drift(studies: Sequence[ScoredStudy]) -> list[dict[str, Any]]:
    """A row for each month. Its baseline is the largest group of like months among the 12 before.

    So a few odd films are soon outnumbered, and a lasting change is flagged until it is the norm.
    """
    # The tests assume independent studies, so a patient counts once in a month.
    months: dict[str, dict[str, ScoredStudy]] = defaultdict(dict)
    for study in studies:
        months[study.month or ""].setdefault(study.patient_id, study)
    groups: list[list[ScoredStudy]] = []
    rows = []
    for month in sorted(filter(None, months)):
        now, start = list(months[month].values()), f"{int(month[:4]) - 1:04}{month[4:]}"
        recent = ([study for study in group if (study.month or "") >= start] for group in groups)
        groups = sorted(filter(None, recent), key=len, reverse=True)
        status, changes = "baseline", []
        if groups and len(groups[0]) >= MIN_STUDIES:
            changes = _changes(groups[0], now)
            status = "drift" if changes else "stable" if len(now) >= MIN_STUDIES else "too few"
        rows.append({"month": month, "patients": len(now), "status": status, "changes": changes})
        if like := next((group for group in groups if not _changes(group, now)), None):
            like += now
        else:
            groups.append(now)
    return rows


def _changes(before: Sequence[ScoredStudy], now: Sequence[ScoredStudy]) -> list[dict[str, Any]]:
    tests = list(_tests(before, now))
    return [change for change, large in tests if large and change["p"] < _FALSE_ALARMS / len(tests)]


def _tests(*samples: Sequence[ScoredStudy]) -> Iterator[tuple[dict[str, Any], bool]]:
    """Each measure's change from one sample to the other, and whether it is large."""
    shares = {"no report": [[one.report is None for one in sample] for sample in samples]}
    for scanner in sorted({one.scanner or "" for sample in samples for one in sample}):
        used = [[(one.scanner or "") == scanner for one in sample] for sample in samples]
        shares[f"scanner {scanner or 'not recorded'}"] = used
    for measure, (before, now) in shares.items():
        test = fisher_exact([[sum(one), len(one) - sum(one)] for one in (before, now)])
        change = _change(measure, before, now, test.pvalue)
        yield change, abs(change["now"] - change["baseline"]) >= _LEAST_SHARE
    for name in sorted({name for one in samples[0] for name in one.probabilities}):
        first, later = (
            [one.probabilities[name] for one in sample if name in one.probabilities]
            for sample in samples
        )
        if later:
            test = ks_2samp(first, later, method="asymp")
            change = _change(f"probability of {name}", first, later, test.pvalue)
            yield change, test.statistic >= _LEAST_KS_DISTANCE


def _change(
    measure: str, before: Sequence[float], now: Sequence[float], p: float
) -> dict[str, Any]:
    return {"measure": measure, "baseline": fmean(before), "now": fmean(now), "p": float(p)}
