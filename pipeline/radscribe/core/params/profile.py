"""A profile: the sizes, schedules and rules that suit one kind of machine or one paper."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from radscribe.core.params.data import ImageParams
from radscribe.core.params.group import Group

Name = Annotated[str, Field(pattern=r"^\w+$")]
Device = Literal["auto", "cpu", "cuda"]

UNUSED_BESIDE = {
    "probe": ("backbone", "pretrained", "image_size", "tuned_groups"),
    "checkpoint": ("backbone", "pretrained", "image_size", "text_width", "text_layers"),
}
"""The scorer's keys that mean nothing once `probe` or `checkpoint` gives it a tower."""


class Schedule(Group):
    """How long and how fast one model trains."""

    epochs: PositiveFloat
    min_steps: PositiveInt
    """The least number of steps, however few the reports."""
    max_steps: PositiveInt | None
    """The greatest number of steps, however many the reports."""
    batch_size: int = Field(ge=2)
    micro_batch_size: int | None = Field(default=None, ge=2)
    """The most examples that go through the model at once; gradients add up over the batch."""
    learning_rate: PositiveFloat
    backbone_learning_rate: NonNegativeFloat
    """For the pretrained layers; in a teacher or a student, that is the whole encoder.
    0 freezes them."""
    checks: PositiveInt
    """How many checkpoints are tried on validation."""
    recombined: NonNegativeInt = 0
    """Reports of recombined sentences per real one. The plain Transformer takes none."""
    beta1: float = Field(default=0.9, ge=0, lt=1)
    beta2: float = Field(default=0.98, ge=0, lt=1)
    weight_decay: float = Field(default=0.01, ge=0)

    def steps(self, examples: int) -> int:
        steps = max(self.min_steps, math.ceil(self.epochs * examples / self.batch_size))
        return min(steps, self.max_steps or steps)


class TeacherSchedule(Schedule):
    earlier_models: bool
    """Each round's teacher is an ensemble with all the networks of the rounds before it."""


class StudentSchedule(Schedule):
    warm_start: bool
    """Start from the previous round's network and generator, not from the pretrained encoder."""


class ProbeParams(Group):
    """A frozen backbone whose features a linear probe reads."""

    backbone: str
    image_size: int = Field(ge=32, le=1024)
    stride: PositiveInt = 32
    blocks: PositiveInt | None = None
    """A vision transformer is used up to this block; null is all of it."""


class PretrainParams(Group):
    """How the encoder's backbones learn from the labelled images of `pretrain_on`."""

    frozen_stride: NonNegativeInt
    training: Schedule


class EncoderParams(Group):
    backbone: str
    """A timm model name, or a timm, transformers or open_clip model on the Hub or in a folder."""
    pretrained: bool
    stride: PositiveInt
    """The backbone is used up to the stage whose grid is this much coarser than the image."""
    frozen_stride: NonNegativeInt
    """Stages up to this stride keep their pretrained weights."""
    width: int = Field(gt=0, multiple_of=8)
    evidence_maps: bool
    """Score each label per region as well as from the whole image."""
    image_size: int | None = Field(ge=32, le=1024)
    """The side to which the network's input is scaled; null is `images.size`."""
    lateral: bool
    """The network reads the lateral view too, where `images.lateral` keeps one."""
    stochastic_depth: float = Field(ge=0, lt=1)
    peers: list[str]
    """The backbones of further networks, which train in the same way and join the teacher."""
    training: Schedule


class FeatureParams(Group):
    probes: dict[Name, ProbeParams | None]
    """The teacher's frozen backbones. One that is null is left out."""


class ScorerParams(Group):
    checkpoint: str | None
    """An open_clip model to start from, as `hf-hub:ORG/NAME` or `local-dir:FOLDER`."""
    backbone: str
    """The timm image tower, where there is no checkpoint."""
    pretrained: bool
    image_size: int = Field(ge=32, le=1024)
    tuned_groups: PositiveInt | None
    """How many of the image tower's last layer groups train; null is all."""
    text_width: int = Field(gt=0, multiple_of=32)
    text_layers: PositiveInt
    w: PositiveFloat | None
    """REMOTE's w; null fits it on validation."""
    probe: ProbeParams | None
    """A frozen backbone with a linear probe, as the image tower in place of `backbone`."""
    training: Schedule

    @model_validator(mode="after")
    def _one_image_tower(self) -> Self:
        if self.probe and self.checkpoint:
            raise ValueError("checkpoint and probe each give the image tower: set one to null")
        return self


class ModelParams(Group):
    width: PositiveInt
    layers: PositiveInt
    heads: PositiveInt
    feedforward: PositiveInt
    dropout: float = Field(ge=0, lt=1)
    stochastic_depth: float = Field(ge=0, lt=1)
    """For students only."""
    min_word_count: PositiveInt | None
    """None suits it to the number of training reports."""
    max_tokens: int = Field(ge=8, le=1024)
    drop_history: bool
    """Take wording about earlier studies, and anonymisation gaps, out of the training targets."""
    findings_first: bool
    """Put the sentences that name findings first in the training targets."""
    lstm_step_factor: PositiveInt
    """The hierarchical generator learns more slowly, and takes this many times the steps."""
    stop_weight: PositiveFloat
    """Of the hierarchical generator's stop loss; Zhou et al. use 100."""
    reads_regions: bool
    """The guided decoder attends to the image's regions as well as to its findings."""

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} is not a multiple of heads {self.heads}")
        return self


class DecodingParams(Group):
    length_penalty: float = Field(ge=0)
    """Beams are ranked by log-probability over length to this power."""
    min_length_quantile: float = Field(ge=0, le=1)
    """A Transformer writes at least this quantile of the training reports' lengths; 0 is off."""
    consensus: bool
    """The guided generator rewords its drafts, and needs no minimum length."""
    block_repeats: bool
    use_clinical: bool
    """Give validation, pool and test studies their indication, age and sex."""
    diverse_candidates: bool
    """The guided generator's pseudo-reports for an image differ in their findings."""
    batch_size: PositiveInt


class SelectionParams(Group):
    balance: bool
    """Draw every image that keeps a pair equally often; false is REMOTE's plain rule."""
    filter: str


class Profile(Group):
    generator: str
    device: Device
    images: ImageParams
    sentence_encoder: str
    """A transformers model on the Hub or in a folder."""
    pretrain: PretrainParams
    encoder: EncoderParams
    features: FeatureParams
    scorer: ScorerParams
    model: ModelParams
    decoding: DecodingParams
    selection: SelectionParams
    teacher: TeacherSchedule
    student: StudentSchedule

    @property
    def encoder_image_size(self) -> int:
        return self.encoder.image_size or self.images.size

    @property
    def probes(self) -> dict[str, ProbeParams]:
        return {name: probe for name, probe in sorted(self.features.probes.items()) if probe}


def merged(base: Any, changes: Any) -> Any:
    """`base` with `changes` laid over it, group by group. A list or a null replaces."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return base | {key: merged(base.get(key), value) for key, value in changes.items()}


def completed(name: str, own: Any, defaults: Any) -> Any:
    """A profile as `params.yaml` states it, with the defaults of all that it leaves out."""
    scorer = own.get("scorer") if isinstance(own, dict) else None
    if isinstance(scorer, dict) and own is not defaults:
        for tower, keys in UNUSED_BESIDE.items():
            if scorer.get(tower) and (unused := [key for key in keys if key in scorer]):
                raise ValueError(
                    f"profiles.{name}.scorer: {', '.join(unused)} would be ignored, because "
                    f"{tower} is set. Remove one or the other from params.yaml"
                )
    return merged(defaults, own)
