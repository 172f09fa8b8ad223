"""Whether a month's probabilities, refusals or scanners differ from those of the year before."""

from collections import defaultdict
from collections.abc import Sequence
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


def _changes(*samples: Sequence[ScoredStudy]) -> list[dict[str, Any]]:
    """The measures that differ significantly, and by much, from one sample to the other."""
    shares = {"no report": [[study.report is None for study in sample] for sample in samples]}
    for scanner in sorted({study.scanner or "" for sample in samples for study in sample}):
        used = [[(study.scanner or "") == scanner for study in sample] for sample in samples]
        shares[f"scanner {scanner or 'not recorded'}"] = used
    tests = []
    for measure, (before, now) in shares.items():
        test = fisher_exact([[sum(flags), len(flags) - sum(flags)] for flags in (before, now)])
        is_large = abs(fmean(now) - fmean(before)) >= _LEAST_SHARE
        tests.append((measure, fmean(before), fmean(now), test.pvalue, is_large))
    for name in sorted({name for study in samples[0] for name in study.probabilities}):
        first, later = (
            [study.probabilities[name] for study in sample if name in study.probabilities]
            for sample in samples
        )
        if later:
            measure, test = f"probability of {name}", ks_2samp(first, later, method="asymp")
            is_large = test.statistic >= _LEAST_KS_DISTANCE
            tests.append((measure, fmean(first), fmean(later), test.pvalue, is_large))
    return [
        {"measure": measure, "baseline": baseline, "now": mean, "p": float(p)}
        for measure, baseline, mean, p, is_large in tests
        if is_large and p < _FALSE_ALARMS / len(tests)
    ]
