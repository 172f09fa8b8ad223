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
_LEVEL = 0.005
"""One network within this of an ensemble's score is preferred, since it is cheaper to run."""


def joint_score(scores: Mapping[str, Any]) -> float:
    """What checkpoints and rounds are chosen by. BLEU alone would reward ignoring the image, and
    F1 on a few hundred studies is much noisier than AUC."""
    above_chance = (scores.get("auc") or _CHANCE_AUC) - _CHANCE_AUC
    return float(scores["bleu_4"] + _F1_WEIGHT * scores["f1_micro"] + above_chance)


def record_validation(
    this: Round, variants: Mapping[str, Scores], cross_validated: bool = False, steps: int = 0
) -> None:
    """`variants` has the figures of the round's network "alone", and of its "ensemble" if it has
    one. The better of them stands for the round. It is empty if the round trained no model.

    Cross-validation leaves no reports on which to compare rounds, so each counts as improved.
    """
    if not variants:
        write_json(this.validation, {"improved": False})
        return
    worth = {name: one["score"] + _LEVEL * (name == "alone") for name, one in variants.items()}
    best = max(sorted(worth), key=worth.__getitem__)
    improved = cross_validated or not this.number or worth[best] > _gate(this)["score_to_beat"]
    record = {"improved": improved, **variants[best], "ensemble": best == "ensemble"}
    write_json(
        this.validation, record | {"worth": worth[best], "steps": steps, "variants": variants}
    )


def write_gate(this: Round, max_rounds: int, pool_size: int) -> None:
    """The file does not hold `max_rounds`, so raising that retrains no earlier round."""
    before = _validation(Round(this.number - 1))
    if this.number <= max_rounds and pool_size and before["improved"]:
        write_json(this.gate, {"open": True, "score_to_beat": before["worth"]})
    else:
        write_json(this.gate, {"open": False})


def is_open(this: Round) -> bool:
    return bool(_gate(this)["open"])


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
        if "score" in (figures := _validation(this)):
            counts = [
                pair_count(path) if this.number else 0 for path in (this.scored, this.selected)
            ]
            row = figures | {
                "round": this.number,
                "scored_pairs": counts[0],
                "selected_pairs": counts[1],
            }
            rows.append({key: row.get(key) for key in schemas.ROUNDS.names})
    best = [row for row in rows if _validation(Round(row["round"]))["improved"]][-1]
    return [row | {"best": row is best} for row in rows]


def evaluated_models(rows: list[Row]) -> dict[str, tuple[int, str]]:
    """The round and the variant of each model that is scored on the test split."""
    best = next(row for row in rows if row["best"])
    variants = [_validation(Round(row["round"]))["variants"] for row in rows]
    models = {
        "best": (best["round"], "ensemble" if best["ensemble"] else "alone"),
        "teacher": (0, "ensemble" if "ensemble" in variants[0] else "alone"),
        "supervised": (0, "alone"),
    }
    if students := range(len(rows) - 1, 0, -1):
        models["student"] = (max(students, key=lambda n: variants[n]["alone"]["score"]), "alone")
    return models


def student_steps(number: int) -> int:
    return int(_validation(Round(number))["steps"])


def validation_figures(number: int, variant: str) -> Scores:
    return dict(_validation(Round(number))["variants"][variant])


def why_stopped(rows: list[Row], slots: int, pool_size: int, tau: float) -> str:
    last = rows[-1]
    following = Round(last["round"] + 1)
    if not pool_size:
        return "The pool is empty, so only the teacher was trained."
    if following.number <= slots and is_open(following):
        return nothing_kept(following, tau)
    if not last["best"]:
        return f"Round {last['round']} did not improve on validation."
    return f"Self-training reached max_rounds ({last['round']})."


def _gate(this: Round) -> dict[str, Any]:
    return dict(json.loads(this.gate.read_bytes()))


def _validation(this: Round) -> dict[str, Any]:
    return dict(json.loads(this.validation.read_bytes()))
