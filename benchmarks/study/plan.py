"""The study's runs, most valuable first."""

from dataclasses import dataclass
from typing import Literal

SEEDS = [f"10%, seed {seed}" for seed in range(3)]
BUDGETS = ["1%", *SEEDS, "100%"]
ABLATED = SEEDS[1]
"""The run that each ablation of self-training changes in one param."""
ZHOU = "with semantic attention"


@dataclass(frozen=True)
class Run:
    name: str
    changes: dict[str, object]
    subject: Literal["supervised", "student"] = "student"
    """The model that the run is about."""
    against: str | None = None
    """The run whose model it is compared with."""


def runs(profile: str, pools: list[str]) -> list[Run]:
    tenth: dict[str, object] = {"labeled_fraction": 0.1, "max_rounds": 1}
    ablated = tenth | {"seed": SEEDS.index(ABLATED)}
    whole: dict[str, object] = {"labeled_fraction": 1, "max_rounds": 1}
    # Without semantic attention the generator gets no labels, so recombined reports, which have
    # no image of their own, would be noise to that arm alone. Neither arm has them.
    zhou = tenth | {
        "seed": 2,
        "max_rounds": 0,
        "generator": "hierarchical",
        f"profiles.{profile}.teacher.recombined": 0,
    }
    external = [Run("external pools", ablated | {"pools": pools}, against=ABLATED)]
    return [
        *(Run(name, tenth | {"seed": seed}) for seed, name in enumerate(SEEDS)),
        Run("100%", whole),
        Run("1%", tenth | {"labeled_fraction": 0.01}),
        Run("no filter", ablated | {"tau": 0}, against=ABLATED),
        *(external if pools else []),
        Run(ZHOU, zhou, "supervised"),
        Run("no semantic attention", zhou | {"use.mmsa": False}, "supervised", ZHOU),
        Run("two rounds", ablated | {"max_rounds": 2}, against=ABLATED),
        Run("no input noise", ablated | {"noise.input": False}, against=ABLATED),
        Run("no model noise", ablated | {"noise.model": False}, against=ABLATED),
    ]
