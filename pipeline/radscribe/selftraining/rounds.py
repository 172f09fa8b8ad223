"""Whether another round runs, and which round's model is the best."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from radscribe.core import schemas
from radscribe.core.artifacts import Round
from radscribe.core.files import write_json
from radscribe.core.schemas import Row

Scores = dict[str, Any]
_F1_WEIGHT, _CHANCE_AUC = 0.5, 0.5
_NEAR_TIE = 0.005
"""One network within this of an ensemble's score is preferred, since it is cheaper to run."""


def joint_score(scores: Mapping[str, Any]) -> float:
    """What checkpoints and rounds are chosen by. BLEU alone would reward ignoring the image, and
    F1 on a few hundred studies is much noisier than AUC."""
    above_chance = (scores.get("auc") or _CHANCE_AUC) - _CHANCE_AUC
    return float(scores["bleu_4"] + _F1_WEIGHT * scores["f1_micro"] + above_chance)


def record_validation(
    this: Round, variants: Mapping[str, Scores], cross_validated: bool = False, **notes: Any
) -> None:
    """`variants` has the figures of the round's network "alone", and of its "ensemble" if it has
    one. The better of those that can be delivered stands for the round. It is empty if the round
    trained no model.

    Cross-validation leaves no reports on which to compare rounds, so each counts as improved.
    """
    if not variants:
        write_json(this.validation, {"improved": False})
        return
    scores = {
        name: figures["score"] + _NEAR_TIE * (name == "alone")
        for name, figures in variants.items()
        if figures["deliverable"]
    }
    best = max(sorted(scores), key=scores.__getitem__)
    is_first = cross_validated or not this.number
    improved = is_first or scores[best] > _read(this.gate)["score_to_beat"]
    record = {"improved": improved, **variants[best], "ensemble": best == "ensemble", **notes}
    write_json(this.validation, record | {"selection_score": scores[best], "variants": variants})


def write_gate(this: Round, is_allowed: bool, pool_size: int) -> str | None:
    """Returns why the round is closed, if it is. It `is_allowed` if `max_rounds` reaches it."""
    number, before = this.number - 1, validation_of(this.number - 1)
    if not pool_size:
        reason = "The pool is empty, so only the teacher was trained."
    elif "score" not in before:
        reason = f"Round {number} trained no model."
    elif not before["improved"]:
        reason = f"Round {number} did not improve on validation."
    elif not is_allowed:
        reason = f"Self-training reached max_rounds ({number})."
    else:
        write_json(this.gate, {"open": True, "score_to_beat": before["selection_score"]})
        return None
    write_json(this.gate, {"open": False, "reason": reason})
    return reason


def why_closed(this: Round) -> str | None:
    return _read(this.gate).get("reason")


def pair_count(path: Path) -> int:
    return int(schemas.open_table(path).metadata.num_rows)


def nothing_kept(this: Round, tau: float) -> str:
    scores = pc.min_max(schemas.open_table(this.scored).read(["medclip_score"])[0]).as_py()
    return (
        f"tau = {tau} keeps none of round {this.number}'s pairs, whose MedCLIPScores run from "
        f"{scores['min']:.3f} to {scores['max']:.3f}, so self-training ends there."
    )


def summarise(slots: int) -> list[Row]:
    """A row of `schemas.ROUNDS` for each round that trained a model."""
    rows: list[Row] = []
    for this in map(Round, range(slots + 1)):
        if "score" in (figures := validation_of(this.number)):
            counts = [
                pair_count(path) if this.number else 0 for path in (this.scored, this.selected)
            ]
            row = figures | {
                "round": this.number,
                "scored_pairs": counts[0],
                "selected_pairs": counts[1],
            }
            rows.append({key: row.get(key) for key in schemas.ROUNDS.names})
    best = [row for row in rows if validation_of(row["round"])["improved"]][-1]
    return [row | {"best": row is best} for row in rows]


def evaluated_models(rows: list[Row]) -> dict[str, tuple[int, str]]:
    """The round and the variant of each model that is scored on the test split."""
    best = next(row for row in rows if row["best"])
    variants = [validation_of(row["round"])["variants"] for row in rows]
    models = {
        "best": (best["round"], "ensemble" if best["ensemble"] else "alone"),
        "teacher": (0, "ensemble" if "ensemble" in variants[0] else "alone"),
        "supervised": (0, "alone"),
    }
    if students := range(len(rows) - 1, 0, -1):
        models["student"] = (max(students, key=lambda n: variants[n]["alone"]["score"]), "alone")
    return models


def why_stopped(rows: list[Row], slots: int, tau: float) -> str:
    last = rows[-1]
    if last["round"] < slots:
        following = Round(last["round"] + 1)
        return why_closed(following) or nothing_kept(following, tau)
    if not last["best"]:
        return f"Round {last['round']} did not improve on validation."
    return f"Self-training reached max_rounds ({last['round']})."


def validation_of(number: int) -> dict[str, Any]:
    return _read(Round(number).validation)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))
