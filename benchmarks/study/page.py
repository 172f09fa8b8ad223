"""The study's page, from its records."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, stdev

from scipy import stats

from benchmarks.study.arms import ARMS
from benchmarks.study.records import Record
from radscribe.core.files import atomic_write
from radscribe.evaluation.templating import environment

_HERE = Path(__file__).parent


@dataclass(frozen=True)
class Difference:
    by_seed: list[float]

    @property
    def mean(self) -> float | None:
        return fmean(self.by_seed) if self.by_seed else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of a paired t-test over the seeds, which is the study's only test."""
        if (seeds := len(self.by_seed)) < 2:
            return None
        half = float(stats.t.ppf(0.975, seeds - 1)) * stdev(self.by_seed) / seeds**0.5
        return fmean(self.by_seed) - half, fmean(self.by_seed) + half

    @property
    def verdict(self) -> str:
        if self.interval is None:
            return "one seed, so untested"
        low, high = self.interval
        return "higher" if low > 0 else "lower" if high < 0 else "cannot be told"


def by_seed(records: Sequence[Record], arm: str, figure: str) -> dict[int, float]:
    runs = (run for run in records if run["arm"] == arm and figure in run["figures"])
    return {run["seed"]: run["figures"][figure] for run in runs}


def mean(records: Sequence[Record], arm: str, figure: str) -> float | None:
    values = by_seed(records, arm, figure).values()
    return fmean(values) if values else None


def difference(
    records: Sequence[Record], first: tuple[str, str], second: tuple[str, str]
) -> Difference:
    """Between two figures, each given as its arm and its name, over the seeds that have both."""
    ours, theirs = by_seed(records, *first), by_seed(records, *second)
    return Difference([ours[seed] - theirs[seed] for seed in sorted(ours.keys() & theirs.keys())])


def write(path: Path, records: Sequence[Record]) -> None:
    runs = {arm: [run for run in records if run["arm"] == arm] for arm in ARMS}
    template = environment(_HERE).get_template("results.md.jinja")
    text = template.render(
        ARMS=ARMS,
        records=records,
        runs={arm: done for arm, done in runs.items() if done},
        mean=partial(mean, records),
        difference=partial(difference, records),
    )
    with atomic_write(path) as unfinished:
        unfinished.write_text(text, encoding="utf-8")
