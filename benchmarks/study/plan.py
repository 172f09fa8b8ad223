"""The study's runs, most valuable first."""

from dataclasses import dataclass
from typing import Literal

SEEDS = [f"10%, seed {seed}" for seed in range(3)]
ZHOU = "Zhou et al.'s whole model"
PLAIN = "10%, plain Transformer"
LONG_TEACHER = "teacher trained as long as the student"
COMMON_WORDS = "1%, without rare words"


@dataclass(frozen=True)
class Run:
    name: str
    table: str
    changes: dict[str, object]
    subject: Literal["teacher", "student"] = "teacher"
    """The model that the run is about."""
    against: str | None = None
    """The run whose model it is compared with."""
    published: str = ""
    """The paper's figure for the like setting."""


def runs(profile: str, pools: list[str], student_steps: int) -> list[Run]:
    """`student_steps` is how long the first seed's student trained."""
    tenth: dict[str, object] = {"labeled_fraction": 0.1, "max_rounds": 1}
    whole: dict[str, object] = {"labeled_fraction": 1, "max_rounds": 1}
    hundredth = tenth | {"labeled_fraction": 0.01}
    alone = whole | {"max_rounds": 0}
    # Zhou et al. give their model the indication at test time too.
    zhou = alone | {"generator": "hierarchical", f"profiles.{profile}.decoding.use_clinical": True}
    steps = {f"profiles.{profile}.teacher.{end}_steps": student_steps for end in ("min", "max")}
    students: list[tuple[str, dict[str, object], str]] = [
        ("no filter", {"tau": 0}, ""),
        ("no input noise", {"noise.input": False}, "0.103, from 0.115"),
        ("no model noise", {"noise.model": False}, "0.093, from 0.115"),
        ("tau 0.5", {"tau": 0.5}, ""),
        ("tau 1", {"tau": 1}, ""),
    ]
    external = [
        Run("10% and external pools", "pools", tenth | {"pools": pools}, "student", SEEDS[0]),
        Run(
            "100% and external pools", "pools", whole | {"pools": pools}, "student", "100%", "0.182"
        ),
    ]
    ablations = [
        ("decoder", "no semantic attention", "mmsa", "0.238"),
        ("decoder", "no description patterns", "description_patterns", "0.244"),
        ("decoder", "no clinical features", "clinical_features", "0.250"),
        ("decoder", "no matching loss", "matching_loss", "0.236"),
        ("decoder", "no description loss", "description_loss", "0.248"),
        ("encoder", "no self-attention", "self_attention", "0.841"),
        ("encoder", "no report embedding", "report_embedding", "0.838"),
    ]
    clinical = zhou | {"use.encoder_clinical_features": True}
    return [
        Run("100%", "budgets", whole, "student", published="0.125"),
        *(Run(name, "budgets", tenth | {"seed": n}, "student") for n, name in enumerate(SEEDS)),
        Run("1%", "budgets", hundredth, "student", published="0.115"),
        Run(COMMON_WORDS, "budgets", hundredth | {f"profiles.{profile}.model.min_word_count": 3}),
        Run(PLAIN, "budgets", tenth | {"generator": "transformer"}, "student"),
        Run(LONG_TEACHER, "remote", tenth | steps | {"max_rounds": 0}, against=SEEDS[0]),
        *(
            Run(name, "remote", tenth | one, "student", SEEDS[0], paper)
            for name, one, paper in students
        ),
        Run("guided", "generators", alone | {"generator": "guided"}),
        Run("transformer", "generators", alone | {"generator": "transformer"}, against="guided"),
        Run("hierarchical", "generators", alone | {"generator": "hierarchical"}, against="guided"),
        *(external if pools else []),
        Run(ZHOU, "decoder", zhou, published="0.252"),
        *(
            Run(name, table, zhou | {f"use.{switch}": False}, against=ZHOU, published=paper)
            for table, name, switch, paper in ablations
        ),
        Run("with clinical features", "encoder", clinical, against=ZHOU, published="0.852"),
    ]
