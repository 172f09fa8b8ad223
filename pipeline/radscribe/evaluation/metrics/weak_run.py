"""Warnings about how a run was trained, which its test figures do not reveal."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from radscribe.evaluation.formats import counted, number

MIN_VALIDATION_STUDIES = 50
_MIN_SCORER_AUC = 0.55
_ONE_SIDED_95 = 1.645


def weak_run_warnings(provenance: Mapping[str, Any], scorer: Mapping[str, Any]) -> Iterator[str]:
    """`scorer` holds the figures of `reports/scorer.json`."""
    cross_validated = provenance["cross_validation"]
    validated = provenance["labeled_studies" if cross_validated else "validation_studies"]
    if validated < MIN_VALIDATION_STUDIES:
        remedy = "" if cross_validated else ", or set use.cross_validation to true"
        kind = "cross-validated" if cross_validated else "validation"
        yield (
            f"The findings' thresholds and the drafts' confidence were set from only "
            f"{counted(validated, f'{kind} study', f'{kind} studies')}, so they are unreliable. "
            f"Bring more reports{remedy}."
        )
    pairs = provenance["pairs"]
    if pairs["kept"] < pairs["scored"] and _is_near_chance(scorer["auc"], validated):
        yield (
            f"The scorer is near chance (AUC {number(scorer['auc'])} for telling true pairs from "
            f"mismatched ones, w = {scorer['w']:g}) and still filtered the pool: it dropped "
            f"{pairs['scored'] - pairs['kept']:,} of {pairs['scored']:,} pairs, perhaps at random."
        )
    if overlap := provenance["pretraining_overlap"]:
        yield (
            f"Validation and test hold {counted(overlap, 'film')} that the model was pretrained "
            "on, so their figures are too high."
        )
    if not provenance["pool_studies"]:
        cause = (
            "The input check kept every unreported study out of it."
            if provenance["screened_out"]
            else "Add exams that have no report, or name other images under pools."
        )
        yield f"The pool is empty, so there was no self-training. {cause}"


def _is_near_chance(auc: float, studies: int) -> bool:
    """By the Mann-Whitney test's standard error, for as many mismatched pairs as true ones."""
    standard_error = math.sqrt((2 * studies + 1) / 12) / max(studies, 1)
    return not auc >= max(_MIN_SCORER_AUC, 0.5 + _ONE_SIDED_95 * standard_error)
