"""`params.yaml`, validated. docs/params.md describes every key."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError, model_validator

from radscribe.core import parts
from radscribe.core.errors import InputError
from radscribe.core.params.data import DataParams
from radscribe.core.params.group import Group, filled
from radscribe.core.params.profile import Device, Profile, completed

ROUND_SLOTS = 3
"""The rounds that `dvc.yaml` lays out."""
PHANTOM_LABELED_FRACTION = 0.1
PHANTOMS, TRIAL_PHANTOMS = 1600, 200
PACKAGED = "_template/params.yaml"
"""Where a wheel and a workspace keep the unedited `params.yaml`, inside the package."""
_NAMING_PARTS = {
    "method": "methods",
    "generator": "generators",
    "active_profile.teacher.members": "members",
    "active_profile.student.members": "members",
    "active_profile.teacher.inputs": "inputs",
    "active_profile.student.inputs": "inputs",
    "active_profile.scorer.kind": "scorers",
    "active_profile.selection.filter": "filters",
}
"""The params that name parts, each with the kind of part."""
_GENERATOR_SWITCHES = ("mmsa", "matching_loss", "description_loss", "clinical_features")
PartParams = dict[str, dict[str, Any]]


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
    """The excluded fields say where the work is done. They outdate only a stage that names them
    under its `params` in `dvc.yaml`."""

    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    deterministic: bool = True
    device: Device = Field(default="auto", exclude=True)
    """`auto` is a GPU if there is a usable one."""
    processes: PositiveInt = Field(default=1, exclude=True)
    """On each machine, one per GPU."""
    machines: PositiveInt = Field(default=1, exclude=True)
    launcher: list[str] = Field(default_factory=list, exclude=True)
    """The command that starts a program once on every machine, such as `[srun]`."""
    rendezvous: str | None = Field(default=None, exclude=True)
    """HOST:PORT of the first machine."""

    @model_validator(mode="after")
    def _machines_can_meet(self) -> Self:
        if self.machines > 1 and not (self.launcher and self.rendezvous):
            raise ValueError("more than one machine needs launcher and rendezvous")
        return self


class Params(DataParams):
    method: str
    profile: str
    generator: str
    chest_model: Annotated[str, Field(min_length=1)] | None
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
    methods: PartParams
    members: PartParams
    inputs: PartParams
    generators: PartParams
    scorers: PartParams
    filters: PartParams
    profiles: dict[str, Profile]
    active_profile: Profile

    @model_validator(mode="before")
    @classmethod
    def _resolve_auto(cls, raw: Any) -> Any:
        """Only `auto` defers to the method, the profile or the data set, so a user's own value
        always wins."""
        if not isinstance(raw, dict) or not isinstance(stated := raw.get("profiles"), dict):
            return raw
        defaults, method = stated.get("defaults", {}), raw.get("method")
        chest_model = raw.get("chest_model")
        profiles = {
            name: completed(name, own, defaults, method, chest_model)
            for name, own in stated.items()
        }
        if not isinstance(chosen := profiles.get(str(raw.get("profile"))), dict):
            raise ValueError(f"profile: {raw.get('profile')!r} is none of {', '.join(profiles)}")
        automatic = {
            "method": chosen.get("method"),
            "generator": chosen.get("generator"),
            "labeled_fraction": PHANTOM_LABELED_FRACTION if raw.get("dataset") == "phantom" else 1,
        }
        if raw.get("phantom") == {"studies": "auto"}:
            studies = TRIAL_PHANTOMS if raw["profile"] == "trial" else PHANTOMS
            raw = raw | {"phantom": {"studies": studies}}
        compute = raw.get("compute")
        if isinstance(compute, dict) and compute.get("device", "auto") == "auto":
            compute = compute | {"device": chosen.get("device")}
        raw = raw | {"profiles": profiles, "active_profile": chosen, "compute": compute}
        return raw | {key: value for key, value in automatic.items() if raw.get(key) == "auto"}

    @model_validator(mode="after")
    def _parts_exist(self) -> Self:
        for key, kind, name in self.mentioned_parts():
            parts.require(kind, name, key.removeprefix("active_profile."))
        return self

    @property
    def data(self) -> DataParams:
        fields = DataParams.model_fields.keys() & vars(self).keys()
        return DataParams.model_construct(**{name: getattr(self, name) for name in fields})

    def named_parts(self) -> Iterator[tuple[str, str, str]]:
        """The param, kind and name of each part that these params choose."""
        for key, kind in _NAMING_PARTS.items():
            try:
                names = attrgetter(key)(self)
            except AttributeError:  # A stage has only the params that it declares.
                continue
            yield from ((key, kind, name) for name in ([names] if type(names) is str else names))

    def mentioned_parts(self) -> list[tuple[str, str, str]]:
        """Those that are chosen, and those that have params of their own."""
        configured = [(kind, kind, name) for kind in parts.PARTS for name in getattr(self, kind)]
        return [*self.named_parts(), *configured]

    def idle_switches(self) -> list[str]:
        """Those of Zhou et al.'s ablations of a generator that the chosen one lacks."""
        known = parts.find("generators", self.generator).Params.model_fields
        return [switch for switch in _GENERATOR_SWITCHES if switch not in known]

    def part(self, kind: str, name: str) -> Any:
        """A part's typed config, from its own params. A generator also takes those of the
        profile's `model` and of `use` that it has fields for."""
        part = parts.find(kind, name)
        shared = (self.active_profile.model, self.use) if kind == "generators" else ()
        try:
            own = getattr(self, kind).get(name, {})
            return filled(getattr(part, "Params", part), *shared, **own)
        except ValidationError as error:
            mistakes = (f"{kind}.{name}.{explain(mistake)}" for mistake in error.errors())
            raise InputError("params.yaml: " + "; ".join(mistakes)) from None


def template() -> Path:
    package = Path(__file__).parents[2]
    packaged = package / PACKAGED
    return packaged if packaged.is_file() else package.parents[1] / "params.yaml"


def read(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None


def is_outdated(values: Any) -> bool:
    return isinstance(values, dict) and "profiles" in values and not values.keys() & parts.PARTS


def load(path: Path = Path("params.yaml")) -> Params:
    if is_outdated(values := read(path)):
        raise InputError(
            f"{path} is an earlier release's. Run `radscribe upgrade` in its workspace, or "
            f"`radscribe upgrade {path}` for the file alone. Your values are kept"
        )
    return validated(values, path)


def validated(values: Any, path: Path) -> Params:
    try:
        return Params.model_validate(values)
    except ValidationError as error:
        # Every profile inherits a mistake in the defaults, and it is named once.
        mistakes = [m for m in error.errors() if m["loc"][:1] != ("active_profile",)]
        mistakes = [m for m in mistakes if m["loc"][:2] == ("profiles", "defaults")] or mistakes
        raise InputError(f"{path}: " + "; ".join(map(explain, mistakes))) from None


def explain(mistake: Any) -> str:
    message: str = mistake["msg"].removeprefix("Value error, ")
    if mistake["type"] == "extra_forbidden":
        message = "there is no such param"
    elif not isinstance(mistake["input"], dict):
        message += f" (got {mistake['input']!r})"
    name = ".".join(map(str, mistake["loc"]))
    return f"{name}: {message}" if name else message
