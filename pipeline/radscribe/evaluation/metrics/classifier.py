"""How well a model's finding head ranks the studies, whatever its decoder then writes."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from sklearn.metrics import roc_auc_score

from radscribe.evaluation.metrics.findings import finding_names, key_terms, label_all
from radscribe.evaluation.metrics.scorecard import MIN_CASES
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
                present = [name in terms for terms in truth]
                scores = [study[name] for study in probabilities]
                auc = float(roc_auc_score(present, scores)) if len(set(present)) == 2 else None
                rows.append({"kind": kind, "label": name, "cases": sum(present), "auc": auc})
    findings = finding_names(labeler)
    judged = [
        row["auc"]
        for row in rows
        if row["label"] in findings and row["cases"] >= MIN_CASES and row["auc"] is not None
    ]
    return {"mean_auc": fmean(judged) if judged else None, "averaged": len(judged), "labels": rows}
