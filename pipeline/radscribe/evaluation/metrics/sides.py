"""How often a draft names a side, and how often that side is right.

`side_accuracy` is the product of the two, because it counts a side that is left out as wrong.
"""

from collections.abc import Sequence

import numpy as np

from radscribe.evaluation.metrics.findings import sides
from radscribe.evaluation.metrics.tally import Array, Tally, ratio
from radscribe.text.labeler import ReportLabels

SIDE_KEYS = ("named_side_accuracy", "side_named_share")


def side_tally(drafts: Sequence[ReportLabels], references: Sequence[ReportLabels]) -> Tally:
    """Of the one-sided findings that each draft found, how many it places on a side or on both."""
    named = [
        sum(
            len(sides(reference, finding)) == 1 and bool(sides(draft, finding))
            for finding in draft.found & reference.found
        )
        for draft, reference in zip(drafts, references, strict=True)
    ]
    return {"named_side": np.array(named, float)}


def side_scores(sums: Tally) -> dict[str, Array]:
    return {
        "named_side_accuracy": ratio(sums["right_side"], sums["named_side"], np.nan),
        "side_named_share": ratio(sums["named_side"], sums["one_sided"], np.nan),
    }
