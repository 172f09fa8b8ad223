"""The study's runs, most valuable first. Neighbours share their slow stages."""

from radscribe.params.profile import Profile

Changes = dict[str, object]
SEEDS = (0, 1, 2)
GENERATOR_ABLATIONS = {
    "mmsa": "without semantic attention",
    "description_patterns": "without description patterns",
    "clinical_features": "without clinical features",
    "matching_loss": "without the matching loss",
    "description_loss": "without the description loss",
}
ENCODER_ABLATIONS = {
    "without self-attention": {"use.self_attention": False},
    "without the report embedding": {"use.report_embedding": False},
    "with clinical features": {"use.encoder_clinical_features": True},
}


def runs(profile: str, sizes: Profile, pools: list[str]) -> dict[str, Changes]:
    """Each run's name, with its changes to the params."""
    tenth: Changes = {"labeled_fraction": 0.1, "max_rounds": 1}
    whole: Changes = {"labeled_fraction": 1, "max_rounds": 0}
    # Zhou et al. give their model the indication, age and sex at test time too.
    clinical: Changes = {f"profiles.{profile}.decoding.use_clinical": True}
    zhou = whole | clinical | {"generator": "hierarchical"}
    # Both schedules are pinned to one length, since a student's own depends on what tau keeps.
    steps = sizes.student.max_steps or sizes.student.min_steps
    same_steps = {
        f"profiles.{profile}.{model}.{bound}": steps
        for model in ("teacher", "student")
        for bound in ("min_steps", "max_steps")
    }
    planned: dict[str, Changes] = {"100%": whole | {"max_rounds": 1}}
    planned |= {f"10%, seed {seed}": tenth | {"seed": seed} for seed in SEEDS}
    planned |= {
        "1%": tenth | {"labeled_fraction": 0.01},
        "hierarchical": whole | {"generator": "hierarchical"},
        "transformer": whole | {"generator": "transformer"},
        "teacher trained as long as the student": tenth | same_steps,
        "no filter": tenth | {"tau": 0},
        "no input noise": tenth | {"noise.input": False},
        "no model noise": tenth | {"noise.model": False},
        "tau 0.6": tenth | {"tau": 0.6},
        "tau 0.9": tenth | {"tau": 0.9},
    }
    if pools:
        planned["10% with external pools"] = tenth | {"pools": pools}
        planned["100% with external pools"] = whole | {"max_rounds": 1, "pools": pools}
    planned["Zhou et al.'s whole model"] = zhou
    planned |= {name: zhou | {f"use.{key}": False} for key, name in GENERATOR_ABLATIONS.items()}
    return planned | {name: zhou | changes for name, changes in ENCODER_ABLATIONS.items()}
