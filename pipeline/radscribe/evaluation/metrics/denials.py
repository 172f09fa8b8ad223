"""How often the default draft reassures: rightly on normal studies, and falsely on cases."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.bootstrap import estimate, resampled
from radscribe.evaluation.metrics.findings import finding_names, presence
from radscribe.evaluation.metrics.tally import ratio
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler, ReportLabels
from radscribe.text.targets.sentences import SentenceReader


def denial_report(
    predictions: Sequence[Row],
    truth: Sequence[ReportLabels],
    patients: Sequence[str],
    not_assessed: Collection[str],
    labeler: Labeler,
) -> dict[str, Any]:
    """A draft denies what it lists as ruled out, and also whatever its wording denies."""
    names, reader = finding_names(labeler), SentenceReader(labeler)
    ruled_out, denied, unassessed = [], [], 0
    for row in predictions:
        written = tokenization.sentence_tokens(row["strict_report"])
        sentences = [reader.sentence(tuple(tokens)) for tokens in written]
        listed = set(row["ruled_out"])
        denies = listed.union(*(one.denies for one in sentences))
        claims = denies.union(*(one.asserts for one in sentences))
        unassessed += not claims.isdisjoint(not_assessed)
        ruled_out.append([name in listed for name in names])
        denied.append([name in denies for name in names])
    cases = presence(truth, names)
    normal = np.array([[labels.is_normal] for labels in truth], float)
    counts = {"cases": cases, "denied": cases * denied, "ruled_out": normal * ruled_out}
    sums = resampled(counts | {"normal": normal}, patients)
    of_cases = ratio(sums["denied"], sums["cases"], np.nan)
    of_normal = ratio(sums["ruled_out"], sums["normal"], np.nan)
    return {
        "unassessed_claims": unassessed,
        "normal_studies": int(normal.sum()),
        "findings": {
            name: {
                "cases": int(sums["cases"][0, i]),
                "cases_denied": estimate(of_cases[:, i]),
                "normal_ruled_out": estimate(of_normal[:, i]),
            }
            for i, name in enumerate(names)
        },
    }
