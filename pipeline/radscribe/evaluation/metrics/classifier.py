"""How well a model's finding head ranks the studies, whatever its decoder then writes."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from radscribe.evaluation.metrics.bootstrap import resample_weights
from radscribe.evaluation.metrics.findings import finding_names, key_terms, label_all
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.evaluation.metrics.tally import Array, plain, ratio
from radscribe.text.labeler import Labeler


def classifier_auc(
    probabilities: Sequence[Mapping[str, float]], references: Sequence[str], labeler: Labeler
) -> dict[str, Any]:
    """The AUC of each label, and the mean over the findings with enough cases to judge."""
    truth = [key_terms(labels) for labels in label_all(references, labeler)]
    rows: list[dict[str, Any]] = []
    for kind, names in (("disease", labeler.diseases), ("pattern", labeler.patterns)):
        for name in names:
            if all(name in study for study in probabilities):
                present = np.array([name in terms for terms in truth])
                scores = np.array([study[name] for study in probabilities])
                auc = plain(weighted_auc(scores, present, np.ones((1, len(scores))))[0])
                rows.append({"kind": kind, "label": name, "cases": int(present.sum()), "auc": auc})
    findings = finding_names(labeler)
    judged = [
        row["auc"]
        for row in rows
        if row["label"] in findings and row["cases"] >= MIN_CASES and row["auc"] is not None
    ]
    return {"mean_auc": fmean(judged) if judged else None, "averaged": len(judged), "labels": rows}


def mean_auc_samples(
    probabilities: Sequence[Mapping[str, float]],
    references: Sequence[str],
    patients: Sequence[str],
    labeler: Labeler,
) -> Array:
    """`classifier_auc`'s mean over all studies in sample 0, then in each resample of patients."""
    found = [labels.found for labels in label_all(references, labeler)]
    judged = []
    for disease in finding_names(labeler):
        ill = np.array([disease in study for study in found])
        if MIN_CASES <= ill.sum() < len(ill) and all(disease in one for one in probabilities):
            scores = np.array([one[disease] for one in probabilities])
            judged.append((scores, ill))

    def mean_auc(weights: Array) -> Array:
        aucs = np.array([weighted_auc(*one, weights) for one in judged]).reshape(-1, len(weights))
        return ratio(np.nansum(aucs, axis=0), np.isfinite(aucs).sum(axis=0), np.nan)

    return np.concatenate([mean_auc(block) for block in resample_weights(patients)])


def weighted_auc(scores: Array, ill: NDArray[np.bool_], weights: Array) -> Array:
    """The AUC under each row of `weights` [samples, studies]. A tie counts as half."""
    order = np.argsort(scores[~ill])
    healthy, cases = scores[~ill][order], weights[:, ill]
    # below[:, k] is the weight of the k healthy studies that score lowest.
    below = np.pad(weights[:, ~ill][:, order].cumsum(axis=1), ((0, 0), (1, 0)))
    under, up_to = healthy.searchsorted(scores[ill]), healthy.searchsorted(scores[ill], "right")
    ranked_right = (cases * (below[:, under] + below[:, up_to]) / 2).sum(axis=1)
    return ratio(ranked_right, cases.sum(axis=1) * below[:, -1], np.nan)
