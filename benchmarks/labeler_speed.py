"""The labeler's speed on one core, in CPU time, on invented reports."""

import json
import random
import time

from radscribe.text.labeler import Labeler
from radscribe.text.labeler.rules import read_cached

_SENTENCES = (
    ["The heart is {grade}ly enlarged.", "Heart size and mediastinal contours are normal."],
    [
        "The lungs are clear.",
        "There is a patchy {side} basilar opacity, which may represent atelectasis or pneumonia.",
        "A {number} mm nodule projects over the {side} upper lobe.",
    ],
    [
        "No focal consolidation, pleural effusion or pneumothorax.",
        "No change in the small {side} pleural effusion, but no pneumothorax is seen.",
    ],
    [
        "The endotracheal tube ends {number} mm above the carina.",
        "The aorta is tortuous.",
        "The {side} hemidiaphragm is {grade}ly elevated.",
    ],
    ["The bones are intact.", "There are {grade} degenerative changes of the thoracic spine."],
)
_REPEATS = 5


def _reports(count: int) -> list[str]:
    rng = random.Random(0)
    return [
        " ".join(rng.choice(options) for options in _SENTENCES).format(
            grade=rng.choice(["mild", "moderate", "severe"]),
            side=rng.choice(["left", "right"]),
            number=rng.randint(3, 60),
        )
        for _ in range(count)
    ]


def _seconds(reports: list[str], remember: bool) -> float:
    """The best of a few runs, each with a new labeler."""
    times = []
    for _ in range(_REPEATS):
        labeler = Labeler()
        start = time.process_time()
        for report in reports:
            if not remember:
                read_cached.cache_clear()
            labeler.label(report)
        times.append(time.process_time() - start)
    return min(times)


def measure() -> dict[str, float]:
    reports = _reports(2_000)
    # With no full stop, no sentence comes twice and each is as long as the rules allow.
    endless = " ".join(reports).replace(".", ",")
    short, long = (_seconds([endless[:size]], remember=False) for size in (20_000, 200_000))
    return {
        "reports_per_second": len(reports) / _seconds(reports, remember=False),
        "reports_per_second_with_repeats": len(reports) / _seconds(reports, remember=True),
        "words_per_report": sum(len(report.split()) for report in reports) / len(reports),
        "time_ratio_at_10x_length": long / short,
    }


if __name__ == "__main__":
    print(json.dumps(measure(), indent=2))
