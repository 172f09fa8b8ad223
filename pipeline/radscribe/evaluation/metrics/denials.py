"""How often the default draft reassures: rightly on normal studies, and falsely on cases."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from radscribe.core.schemas import Row
from radscribe.evaluation.metrics.bootstrap import estimate, share
from radscribe.evaluation.metrics.findings import finding_names, presence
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
    denied, unassessed = [], 0
    for row in predictions:
        written = tokenization.sentence_tokens(row["strict_report"])
        sentences = [reader.sentence(tuple(tokens)) for tokens in written]
        denies = set(row["ruled_out"]).union(*(one.denies for one in sentences))
        claims = denies.union(*(one.asserts for one in sentences))
        unassessed += not claims.isdisjoint(not_assessed)
        denied.append(denies)
    cases = presence((labels.found for labels in truth), names)
    normal = np.array([[labels.is_normal] for labels in truth])
    of_cases = share(presence(denied, names), cases, patients)
    of_normal = share(presence((row["ruled_out"] for row in predictions), names), normal, patients)
    return {
        "unassessed_claims": unassessed,
        "normal_studies": int(normal.sum()),
        "findings": {
            name: {
                "cases": int(cases[:, i].sum()),
                "cases_denied": estimate(of_cases[:, i]),
                "normal_ruled_out": estimate(of_normal[:, i]),
            }
            for i, name in enumerate(names)
        },
    }
