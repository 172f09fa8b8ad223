"""The paper's scorer: MedCLIP, trained by its contrastive loss and image-text matching."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core import artifacts, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.core.params.profile import ScorerParams
from radscribe.models.backbones.backbone import Backbone, freeze_batch_statistics, locate
from radscribe.models.backbones.from_timm import size_arguments
from radscribe.models.encoder.examples import Example
from radscribe.models.encoder.inputs import Exam, InputFormat, Rngs, stored_exams
from radscribe.models.hub import fetch
from radscribe.models.scorer.clip import Clip
from radscribe.models.scorer.graph_clip import tower_name
from radscribe.models.scorer.training import sentence_reader, tune
from radscribe.models.scorer.unpaired import UnpairedReports
from radscribe.text.targets.sentences import Sentence
from radscribe.training.batches import resize
from radscribe.training.gather import encode_in_parts
from radscribe.training.loop import Batch, batch_indices

if TYPE_CHECKING:
    from radscribe.models.training_context import TrainingContext

_SHARPNESS = 8.0
_OWN_REPORT_BONUS = 1.0
_PAIRS_PER_FILM = 3
"""A batch has one pretraining film, which has labels and no report, for this many pairs."""


def contrastive_loss(logits: Tensor, affinity: Tensor) -> Tensor:
    """Cross-entropy both ways between `logits` [images, reports] and soft targets.

    The first reports are the images' own; the others have no image and only serve as candidates.
    """
    paired = len(logits)
    to_reports = F.cross_entropy(logits, affinity.softmax(1))
    to_images = F.cross_entropy(logits[:, :paired].T, affinity[:, :paired].T.softmax(1))
    return (to_reports + to_images) / 2


def affinity(findings: Tensor, same_text: Tensor) -> Tensor:
    """As in MedCLIP, the soft target of an image and a report is the cosine of their `findings`
    [reports, labels]. A report with the `same_text` [images, reports] counts as the image's own."""
    unit = F.normalize(findings)
    return _SHARPNESS * unit[: len(same_text)] @ unit.T + _OWN_REPORT_BONUS * same_text


class MedClip(Clip):
    kind = "medclip"

    @classmethod
    def fit(cls, params: Any, context: "TrainingContext") -> Self:
        profile, pretrained = context.params.active_profile, context.pretrained
        sizes = profile.scorer
        if not (scorer := cls.borrowed(context)):
            scorer = cls.start(sizes)
            if pretrained and not sizes.checkpoint and sizes.backbone == profile.encoder.backbone:
                scorer.start_image_tower(pretrained.network().backbone)
        if sizes.tuned_groups:
            # open_clip imports a helper from timm by an old name, which is nothing a user can mend.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                scorer.clip.lock_image_tower(unlocked_groups=sizes.tuned_groups)
        scorer._tune(context)
        return scorer

    def _tune(self, context: "TrainingContext") -> None:
        profile, seed, train = context.params.active_profile, context.params.seed, context.train
        reader, size = sentence_reader(context), context.store.shape[1]
        inputs = InputFormat(lateral=profile.encoder.lateral)
        films = schemas.read(artifacts.PRETRAINING_FILMS)
        film_store = RowFile(artifacts.PRETRAINING_IMAGES) if films else context.store
        film_reports = UnpairedReports([e.report(reader) for e in train], reader, context.labels)
        batch_size = profile.scorer.training.batch_size
        unpaired = batch_size // (1 + _PAIRS_PER_FILM) if films else 0

        def draw(step: int) -> list[Example | int]:
            rows = batch_indices(len(train), step, batch_size - unpaired, seed)
            of_films = batch_indices(len(films), step, unpaired, seed).tolist() if unpaired else []
            return [train[row] for row in rows] + of_films

        def collate(items: Sequence[Example | int], rngs: Rngs) -> tuple[Batch, list[Any]]:
            exams: list[Exam] = []
            reports: list[list[Sentence]] = []
            for item, rng in zip(items, rngs, strict=True):
                if isinstance(item, Example):
                    exams += stored_exams([item.study], context.store)
                    reports.append(item.report(reader))
                else:
                    pixels = resize(torch.from_numpy(film_store.take([item])), size).numpy()
                    exams.append(Exam([*pixels], ["frontal"], {}))
                    reports.append(film_reports.draw(films[item], rng))
            return inputs.training(exams, rngs, size), reports

        tower = getattr(self.clip.visual, "trunk", self.clip.visual)
        pretrained = self.clip if profile.scorer.checkpoint else tower
        tune(self, context, draw, collate, pretrained.parameters())

    def alignment_loss(
        self, images: Tensor, reports: Tensor, findings: Tensor, same_text: Tensor
    ) -> Tensor:
        logits = self.clip.logit_scale.exp().clamp_max(100) * images @ reports.T
        return contrastive_loss(logits.float(), affinity(findings, same_text))

    @classmethod
    def start(cls, params: ScorerParams) -> Self:
        """From an open_clip checkpoint, or else a timm image tower beside a new text tower."""
        if params.checkpoint:
            return cls.from_open_clip(fetch(params.checkpoint, "scorer.checkpoint"))
        config, weights = locate(params.backbone, params.pretrained, "scorer.backbone")
        if config.library != "timm":
            raise InputError(
                f"scorer.backbone: {params.backbone} is a {config.library} model. Name it as "
                "scorer.probe.backbone, or an open_clip model as scorer.checkpoint"
            )
        vision: dict[str, Any] = {
            "timm_model_name": config.architecture,
            "image_size": params.image_size,
        }
        if arguments := config.arguments | size_arguments(config.architecture, params.image_size):
            vision["timm_model_kwargs"] = arguments
        source = {"timm_model_name": f"local-dir:{weights}", "timm_model_pretrained": True}
        statistics = {"mean": list(config.mean), "std": list(config.std)}
        return cls.with_new_text_tower(params, vision, source if weights else {}, statistics)

    @torch.no_grad()
    def start_image_tower(self, backbone: Backbone) -> None:
        """Give a timm image tower the weights of the stages that `backbone`, of its kind, has."""
        tower, stages = self.clip.visual.trunk.state_dict(), backbone.stages.state_dict()
        for weight, start in zip(tower.values(), stages.values(), strict=False):
            weight.copy_(start)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        freeze_batch_statistics(self)
        return self

    def encode_studies(self, batch: Batch) -> Tensor:
        return self.training_vectors(batch, None)

    def training_vectors(self, batch: Batch, part_size: int | None) -> Tensor:
        """A study's vector is the mean over its images."""
        each, present = encode_in_parts(self._encode, batch["images"], part_size), batch["present"]
        by_study = each.new_zeros(*present.shape, each.shape[1]).index_put((present,), each)
        return F.normalize(by_study.sum(1))

    def _encode(self, pixels: Tensor) -> Tensor:
        return F.normalize(self.clip.encode_image(self.normalise(pixels)).float())

    def normalise(self, pixels: Tensor) -> Tensor:
        """The image tower's input, from uint8 [images, size, size]."""
        statistics = self.config.get("preprocess_cfg", {})
        if not {"mean", "std"} <= statistics.keys():
            from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD

            statistics = {"mean": OPENAI_DATASET_MEAN, "std": OPENAI_DATASET_STD} | statistics
        both = torch.tensor([statistics["mean"], statistics["std"]], device=pixels.device)
        mean, std = both[..., None, None]
        size = self.clip.visual.image_size
        grey = F.interpolate(pixels[:, None] / 255, size, mode="bilinear", antialias=True)
        return ((grey - mean) / std).contiguous(memory_format=torch.channels_last)

    def exported_towers(self) -> dict[str, tuple[nn.Module, Tensor]]:
        if towers := super().exported_towers():
            ramp = torch.arange(64 * 64).view(1, 64, 64).to(torch.uint8)
            example = self.normalise(ramp).contiguous()
            towers[tower_name(self.config, "visual")] = self.clip.visual, example
        return towers
