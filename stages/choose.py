"""Choose the round that is best on validation, which may be the teacher's."""

import json
from collections import Counter
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.files import write_json
from radscribe.core.params import ROUND_SLOTS, Params
from radscribe.core.progress import say
from radscribe.core.tables import write_csv
from radscribe.models.ages import known_ages
from radscribe.models.hub import training_sets
from radscribe.selftraining.pool import read_pool
from radscribe.selftraining.rounds import (
    evaluated_models,
    pair_count,
    student_steps,
    summarise,
    validation_figures,
    why_stopped,
)
from stages.run import stage

_CLINICAL = ("indication", "age", "sex")


def _pretrained(params: Params) -> list[str]:
    profile = params.active_profile
    names = {profile.sentence_encoder, *(probe.backbone for probe in profile.probes.values())}
    if profile.encoder.pretrained:
        names |= {profile.encoder.backbone, *profile.encoder.peers}
    if profile.scorer.probe:
        names.add(profile.scorer.probe.backbone)
    elif profile.scorer.pretrained:
        names.add(profile.scorer.backbone)
    return sorted(names)


@stage
def main(params: Params) -> None:
    rounds, pool_studies = summarise(ROUND_SLOTS), len(read_pool())
    models = evaluated_models(rounds)
    slots = [artifacts.Round(number + 1) for number in range(ROUND_SLOTS)]
    studies = Counter(study["split"] for study in schemas.read(artifacts.STUDIES, ["split"]))
    borrowed = [
        f"the {part.replace('model', 'whole')} of {Path(folder).name}"
        for part, folder in params.start_from
        if folder and part != "pretrained"
    ]
    if params.active_profile.scorer.checkpoint:
        borrowed.append(f"the scorer {params.active_profile.scorer.checkpoint}")
    pretrain_on = []
    if (described := artifacts.PRETRAINED / "pretrained.json").exists():
        pretrain_on = json.loads(described.read_bytes())["sources"]
    train = schemas.read_arrow(artifacts.TRAIN, ["study_id", *_CLINICAL]).to_pydict()
    validation = schemas.read(artifacts.VALIDATION, ["study_id"])
    provenance = {
        "dataset": params.dataset,
        "synthetic": params.dataset == "phantom",
        "report_section": params.report_section,
        "profile": params.profile,
        "generator": params.generator,
        "labeled_fraction": params.labeled_fraction,
        "labeled_studies": studies["train"],
        "validation_studies": studies["validation"],
        "human_reports": studies["train"] + studies["validation"],
        "cross_validation": validation[0]["study_id"] in train["study_id"],
        "pool_studies": pool_studies,
        "screened_out": studies["pool"] - pool_studies,
        "seed": params.seed,
        "round": next(row["round"] for row in rounds if row["best"]),
        "ensemble": models["best"][1] == "ensemble",
        "models": models,
        "validation": {name: validation_figures(*model) for name, model in models.items()},
        "pairs": {
            "scored": sum(pair_count(this.scored) for this in slots),
            "kept": sum(pair_count(this.selected) for this in slots),
        },
        "pretrained": _pretrained(params),
        "training_sets": {name: training_sets(name) for name in _pretrained(params)},
        "borrowed": borrowed,
        "scorer_outside_budget": bool(params.start_from.scorer),
        "pretrain_on": pretrain_on,
        "pretraining_overlap": pair_count(artifacts.PRETRAINING_OVERLAP),
        "student_steps": student_steps(models["student"][0]) if "student" in models else 0,
        "clinical_features": [n for n in _CLINICAL if any(v not in (None, "") for v in train[n])],
        "ages": known_ages(train["age"]),
        "stopped": why_stopped(rounds, ROUND_SLOTS, pool_studies, params.tau),
    }
    say(f"{provenance['stopped']} The best model is round {provenance['round']}'s.")
    write_json(artifacts.PROVENANCE, provenance)
    schemas.write(artifacts.ROUNDS, rounds, schemas.ROUNDS)
    write_csv(artifacts.ROUNDS_PLOT, list(rounds[0]), [list(row.values()) for row in rounds])


if __name__ == "__main__":
    main()
