"""Choose the round that is best on validation, which may be the teacher's."""

from collections import Counter
from pathlib import Path

from radscribe.core import artifacts, schemas
from radscribe.core.params import ROUND_SLOTS, Params
from radscribe.core.progress import say
from radscribe.core.tables import write_csv
from radscribe.selftraining.rounds import summarise, why_stopped, write_json
from stages.run import stage


@stage
def main(params: Params) -> None:
    rounds = summarise(ROUND_SLOTS)
    studies = Counter(study["split"] for study in schemas.read(artifacts.STUDIES, ["split"]))
    borrowed = [
        f"the {part} of {Path(folder).name}" for part, folder in params.start_from if folder
    ]
    if params.active_profile.scorer.checkpoint:
        borrowed.append(f"the scorer {params.active_profile.scorer.checkpoint}")
    if params.pretrain_on_pool_labels:
        borrowed.append("an encoder trained on the pools' own labels")
    provenance = {
        "dataset": params.dataset,
        "synthetic": params.dataset == "phantom",
        "report_section": params.report_section,
        "profile": params.profile,
        "generator": params.generator,
        "labeled_fraction": params.labeled_fraction,
        "labeled_studies": studies["train"],
        "validation_studies": studies["validation"],
        "pool_studies": studies["pool"],
        "seed": params.seed,
        "round": next(row["round"] for row in rounds if row["best"]),
        "pretrained": sorted(
            {params.active_profile.sentence_encoder}
            | {
                one.backbone
                for one in (params.active_profile.encoder, params.active_profile.scorer)
                if one.pretrained
            }
        ),
        "borrowed": borrowed,
        "stopped": why_stopped(rounds, ROUND_SLOTS, studies["pool"], params.tau),
    }
    say(f"{provenance['stopped']} The best model is round {provenance['round']}'s.")
    write_json(artifacts.PROVENANCE, provenance)
    schemas.write(artifacts.ROUNDS, rounds, schemas.ROUNDS)
    write_csv(artifacts.ROUNDS_PLOT, list(rounds[0]), [list(row.values()) for row in rounds])


if __name__ == "__main__":
    main()
