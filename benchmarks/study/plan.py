"""The study's runs, most valuable first."""

from dataclasses import dataclass
from typing import Literal

SEEDS = [f"10%, seed {seed}" for seed in range(3)]
BUDGETS = ["1%", *SEEDS, "100%"]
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
    whole: dict[str, object] = {"labeled_fraction": 1, "max_rounds": 1}
    # Without semantic attention the generator gets no labels, so recombined reports, which have
    # no image of their own, would be noise to that arm alone. Neither arm has them.
    zhou = whole | {
        "max_rounds": 0,
        "generator": "hierarchical",
        f"profiles.{profile}.teacher.recombined": 0,
    }
    external = [Run("external pools", tenth | {"pools": pools}, against=SEEDS[0])]
    return [
        *(Run(name, tenth | {"seed": seed}) for seed, name in enumerate(SEEDS)),
        Run("100%", whole),
        Run("1%", tenth | {"labeled_fraction": 0.01}),
        Run("no filter", tenth | {"tau": 0}, against=SEEDS[0]),
        *(external if pools else []),
        Run(ZHOU, zhou, "supervised"),
        Run("no semantic attention", zhou | {"use.mmsa": False}, "supervised", ZHOU),
        Run("two rounds", tenth | {"max_rounds": 2}, against=SEEDS[0]),
        Run("no input noise", tenth | {"noise.input": False}, against=SEEDS[0]),
        Run("no model noise", tenth | {"noise.model": False}, against=SEEDS[0]),
    ]
