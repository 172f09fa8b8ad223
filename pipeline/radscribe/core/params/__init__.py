"""`params.yaml`, validated. docs/params.md describes every key."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from radscribe.core.errors import InputError
from radscribe.core.params.data import DataParams
from radscribe.core.params.group import Group
from radscribe.core.params.migration import read, up_to_date
from radscribe.core.params.profile import Device, Profile, completed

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

    mmsa: bool
    description_patterns: bool
    clinical_features: bool
    matching_loss: bool
    description_loss: bool
    self_attention: bool
    report_embedding: bool
    encoder_clinical_features: bool
    cross_validation: Literal["auto"] | bool
    """Train on the validation reports too, and calibrate on out-of-fold predictions."""
    budget_validation: bool
    """`labeled_fraction` applies to the validation reports too."""
    pool_screening: bool
    """Keep out of the pool the images that the input check refuses."""


class StartFrom(Group):
    """Model folders whose weights stand in for the pretrained ones."""

    pretrained: str | None
    """What another run's `pretrain` stage wrote."""
    encoder: str | None
    scorer: str | None
    model: str | None
    """Its encoder, generator and scorer together. The two params above go before it."""


class ComputeParams(Group):
    device: Device = "auto"
    """`auto` is a GPU if there is a usable one."""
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
    pseudo_ratio: NonNegativeInt
    max_rounds: int = Field(ge=0, le=ROUND_SLOTS)
    seed: NonNegativeInt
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
        defaults = profiles.get("defaults", {})
        profiles = {name: completed(name, own, defaults) for name, own in profiles.items()}
        if not isinstance(chosen := profiles.get(str(raw.get("profile"))), dict):
            raise ValueError(f"profile: {raw.get('profile')!r} is none of {', '.join(profiles)}")
        automatic = {
            "generator": chosen.get("generator"),
            "labeled_fraction": PHANTOM_LABELED_FRACTION if raw.get("dataset") == "phantom" else 1,
        }
        compute = raw.get("compute")
        if isinstance(compute, dict) and compute.get("device", "auto") == "auto":
            compute = compute | {"device": chosen.get("device")}
        raw = raw | {"profiles": profiles, "compute": compute}
        return raw | {key: value for key, value in automatic.items() if raw.get(key) == "auto"}

    @property
    def active_profile(self) -> Profile:
        return self.profiles[self.profile]

    @cached_property
    def data(self) -> DataParams:
        return DataParams.model_construct(**{k: getattr(self, k) for k in DataParams.model_fields})


def load(path: Path = Path("params.yaml")) -> Params:
    try:
        return Params.model_validate(up_to_date(read(path)))
    except ValidationError as error:
        # Every profile inherits a mistake in the defaults, and it is named once.
        mistakes = error.errors()
        mistakes = [m for m in mistakes if m["loc"][:2] == ("profiles", "defaults")] or mistakes
        raise InputError(f"{path}: " + "; ".join(map(_explain, mistakes))) from None


def _explain(mistake: Any) -> str:
    message: str = mistake["msg"].removeprefix("Value error, ")
    if mistake["type"] == "extra_forbidden":
        message = "there is no such param"
    elif not isinstance(mistake["input"], dict):
        message += f" (got {mistake['input']!r})"
    name = ".".join(map(str, mistake["loc"]))
    return f"{name}: {message}" if name else message
