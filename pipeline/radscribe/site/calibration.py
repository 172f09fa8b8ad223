"""Writes a copy of a model folder with a site's own probabilities and thresholds."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from radscribe.api.model import Model
from radscribe.core.errors import InputError
from radscribe.evaluation.formats import number
from radscribe.evaluation.metrics.scorecard import MIN_CASES
from radscribe.models.thresholds import cases_needed
from radscribe.site.figures import figures
from radscribe.site.platt import FOLDS, Fit, cross_validated, fit
from radscribe.site.studies import SiteStudy


def calibrate_model(
    model: Model, studies: Sequence[SiteStudy], name: str, sensitivity: float, out: Path
) -> dict[str, Any]:
    """Return the cross-validated figures, with those of the old model under `before`."""
    before, fits = figures(studies), fit(studies, model.thresholds, sensitivity)
    if all(row["too_few"] or row["auc"] is None for row in before["findings"]):
        raise InputError(
            f"{name} is too small to calibrate on: no finding has {MIN_CASES} patients with it and "
            f"{MIN_CASES} without. Ruling one out at a sensitivity of {sensitivity:g} takes "
            f"{cases_needed(sensitivity)} patients who have it"
        )
    result = figures(cross_validated(studies, model.thresholds, fits, sensitivity))
    # Scaling keeps the ranking. An AUC pooled over folds would measure how their scales differ.
    result["mean_auc"] = before["mean_auc"]
    for row, old in zip(result["findings"], before["findings"], strict=True):
        row["auc"], row["intervals"]["auc"] = old["auc"], old["intervals"]["auc"]
    model.save_calibrated(
        out,
        {finding: (one.slope, one.offset) for finding, one in fits.items()},
        {finding: one.thresholds for finding, one in fits.items()},
        _card_note(result, model.model_id, name, sensitivity),
    )
    return result | {
        "before": before | {"model_id": model.model_id},
        "cases_needed": cases_needed(sensitivity),
        "warnings": list(_warnings(model, fits, sensitivity)),
    }


def _warnings(model: Model, fits: Mapping[str, Fit], sensitivity: float) -> Iterator[str]:
    needed = cases_needed(sensitivity)
    assessed = {name: one for name, one in fits.items() if model.thresholds[name].state is not None}
    if few := [
        f"{name} ({one.patients})" for name, one in assessed.items() if one.patients < needed
    ]:
        yield (
            f"A sensitivity of {sensitivity:g} needs {needed} cases, each of another patient. "
            f"These findings have too few, and will never be ruled out: {', '.join(few)}."
        )
    if lost := [name for name, one in assessed.items() if one.thresholds.state is None]:
        yield f"These are no better than chance here, and no longer assessed: {', '.join(lost)}."


def _card_note(result: dict[str, Any], model_id: str, name: str, sensitivity: float) -> str:
    keys = ("cases", "auc", "sensitivity", "specificity", "rule_out_sensitivity")
    plain_name = "".join(filter(str.isprintable, name)).replace("`", "'")
    return "\n".join(
        [
            f"Model {model_id} was calibrated on {result['studies']:,} studies of "
            f"{result['patients']:,} patients from `{plain_name}`. It rules a finding out at a "
            f"sensitivity of {sensitivity:g}, where {cases_needed(sensitivity)} patients had it. "
            f"These figures are from {FOLDS}-fold cross-validation by patient.",
            "",
            "| Finding | Cases | AUC | Sensitivity | Specificity | Cases not ruled out |",
            "|---|--:|--:|--:|--:|--:|",
            *(
                f"| {row['finding']} | {' | '.join(number(row[key]) for key in keys)} |"
                for row in result["findings"]
            ),
        ]
    )
