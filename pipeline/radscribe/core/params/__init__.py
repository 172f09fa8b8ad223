"""`params.yaml`, validated. docs/params.md describes every key."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from radscribe.core.errors import InputError
from radscribe.core.params.data import DataParams
from radscribe.core.params.group import Group
from radscribe.core.params.profile import Profile

ROUND_SLOTS = 3
"""The rounds that `dvc.yaml` lays out."""
PHANTOM_LABELED_FRACTION = 0.1


class PhantomParams(Group):
    studies: int = Field(ge=30, le=1_000_000)


class NoiseParams(Group):
    """The student's noise."""

    input: bool
    model: bool


class Switches(Group):
    """Parts of the method that can be switched on or off, such as Zhou et al.'s ablations."""

    mmsa: bool = True
    description_patterns: bool = True
    clinical_features: bool = True
    matching_loss: bool = True
    description_loss: bool = True
    self_attention: bool = True
    report_embedding: bool = True
    encoder_clinical_features: bool = False
    cross_validation: bool = False
    """Train on the validation reports too, and calibrate on out-of-fold predictions."""
    pool_screening: bool = True
    """Keep out of the pool the images that the input check warns of."""


class StartFrom(Group):
    """Model folders whose weights stand in for the pretrained ones."""

    encoder: str | None
    scorer: str | None
    model: str | None = None
    """Its encoder, generator and scorer together. The two params above go before it."""


class ComputeParams(Group):
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    deterministic: bool = False
    processes: PositiveInt = 1
    """On each machine, one per GPU."""
    machines: PositiveInt = 1
    launcher: list[str] = Field(default_factory=list)
    """The command that starts a program once on every machine, such as `[srun]`."""
    rendezvous: str | None = None
    """HOST:PORT of the first machine."""

    @model_validator(mode="after")
    def _machines_can_meet(self) -> Self:
        if self.machines > 1 and not (self.launcher and self.rendezvous):
            raise ValueError("more than one machine needs launcher and rendezvous")
        return self


class Params(DataParams):
    profile: str
    generator: str
    labeled_fraction: Annotated[float, Field(gt=0, le=1)]
    tau: float = Field(ge=0)
    beam_size: int = Field(ge=1, le=16)
    pseudo_ratio: PositiveInt
    max_rounds: int = Field(ge=0, le=ROUND_SLOTS)
    seed: NonNegativeInt
    pretrain_on_pool_labels: bool
    phantom: PhantomParams
    noise: NoiseParams
    use: Switches
    start_from: StartFrom
    compute: ComputeParams
    profiles: dict[str, Profile]

    @model_validator(mode="before")
    @classmethod
    def _resolve_auto(cls, raw: Any) -> Any:
        """Only `auto` defers to the profile or the data set, so a user's own value always wins."""
        if not isinstance(raw, dict) or not isinstance(profiles := raw.get("profiles"), dict):
            return raw
        if not isinstance(chosen := profiles.get(str(raw.get("profile"))), dict):
            raise ValueError(f"profile: {raw.get('profile')!r} is none of {', '.join(profiles)}")
        automatic = {
            "generator": chosen.get("generator"),
            "labeled_fraction": PHANTOM_LABELED_FRACTION if raw.get("dataset") == "phantom" else 1,
        }
        return raw | {key: value for key, value in automatic.items() if raw.get(key) == "auto"}

    @model_validator(mode="after")
    def _cross_validation_can_fit_w(self) -> Self:
        scorer = self.active_profile.scorer
        if self.use.cross_validation and not (scorer.probe or scorer.w):
            raise ValueError(
                "use.cross_validation leaves no reports to fit scorer.w on: set it, or scorer.probe"
            )
        return self

    @property
    def active_profile(self) -> Profile:
        return self.profiles[self.profile]

    @cached_property
    def data(self) -> DataParams:
        return DataParams.model_construct(**{k: getattr(self, k) for k in DataParams.model_fields})


def load(path: Path = Path("params.yaml")) -> Params:
    try:
        return Params.model_validate(yaml.load(path.read_bytes(), yaml.CSafeLoader))
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    except ValidationError as error:
        raise InputError(f"{path}: " + "; ".join(map(_explain, error.errors()))) from None


def _explain(mistake: Any) -> str:
    message: str = mistake["msg"].removeprefix("Value error, ")
    if mistake["type"] == "extra_forbidden":
        message = "there is no such param"
    elif not isinstance(mistake["input"], dict):
        message += f" (got {mistake['input']!r})"
    name = ".".join(map(str, mistake["loc"]))
    return f"{name}: {message}" if name else message
