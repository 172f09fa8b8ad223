"""An open_clip model with REMOTE's matching head. Its folder is one that open_clip can load."""

import copy
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core import manifest
from radscribe.core.arrays import batches
from radscribe.core.errors import InputError
from radscribe.core.params.profile import ScorerParams
from radscribe.migration import model_folder
from radscribe.models.backbones.backbone import Backbone, freeze_batch_statistics, locate
from radscribe.models.backbones.from_timm import size_arguments
from radscribe.models.classifier import members
from radscribe.models.encoder.inputs import Exam, InputFormat
from radscribe.models.hub import fetch
from radscribe.models.scorer.graph_clip import GraphClip, clip_tokenizer, tower_name
from radscribe.models.scorer.probe_tower import ProbeTower
from radscribe.text import tokenization
from radscribe.training.batches import on_device
from radscribe.training.checkpoint import save_weights, snapshot
from radscribe.training.device import Runtime
from radscribe.training.gather import encode_in_parts

_CONFIG, _WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
_HEAD = "matching/head.safetensors"
_CONTEXT, _TEXT_BATCH = 160, 128
_TEXT_SETTINGS = {"context_length", "width", "heads", "layers", "mlp_ratio"}
_PROBE = "probe/weights.safetensors"
# open_clip cannot build a model without an image tower, so a probe's scorer has a token one.
_UNUSED_IMAGE_TOWER = {"layers": 1, "width": 8, "head_width": 8, "image_size": 8, "patch_size": 8}


def medclip_score(cosine: Tensor, w: float) -> Tensor:
    """REMOTE, eq. 4."""
    return w * cosine.clamp_min(0)


class MedClip(nn.Module):
    def __init__(self, clip: Any, tokenizer: Any, config: dict[str, Any]) -> None:
        super().__init__()
        self.clip, self.tokenizer, self.config, self.w = clip, tokenizer, config, 2.5
        self.clip.to(memory_format=torch.channels_last)
        self.width: int = config["model_cfg"]["embed_dim"]
        self.matching = nn.Linear(3 * self.width, 2)
        self.probe_tower: ProbeTower | None = None
        self._image_size = clip.visual.image_size

    @property
    def has_own_text_tower(self) -> bool:
        """Whether its text tower is of the kind that `start` makes, with CLIP's tokenizer."""
        return self.config["model_cfg"]["text_cfg"].keys() == _TEXT_SETTINGS and bool(
            self.config["model_cfg"].get("custom_text")
        )

    @classmethod
    def start(cls, params: ScorerParams) -> Self:
        """From an open_clip checkpoint, or else with a new text tower beside a timm image tower
        or room for a probe."""
        if params.checkpoint:
            return cls._from_open_clip(fetch(params.checkpoint, "scorer.checkpoint"))
        words = {
            "context_length": _CONTEXT,
            "width": params.text_width,
            "heads": params.text_width // 32,
            "layers": params.text_layers,
            "mlp_ratio": 2.0,
        }
        towers: dict[str, Any] = {"embed_dim": params.text_width, "text_cfg": words}
        if params.probe:
            towers["vision_cfg"] = _UNUSED_IMAGE_TOWER
            return cls._build(towers, towers, {})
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
        pretrained = {"timm_model_name": f"local-dir:{weights}", "timm_model_pretrained": True}
        return cls._build(
            towers | {"vision_cfg": vision | pretrained if weights else vision},
            towers | {"vision_cfg": vision},
            {"mean": list(config.mean), "std": list(config.std)},
        )

    @classmethod
    def _build(cls, built: dict[str, Any], saved: dict[str, Any], pixels: dict[str, Any]) -> Self:
        import open_clip

        return cls(
            open_clip.CustomTextCLIP(**copy.deepcopy(built)),
            open_clip.SimpleTokenizer(context_length=_CONTEXT),
            {"model_cfg": saved | {"custom_text": True}, "preprocess_cfg": pixels},
        )

    @classmethod
    def _from_open_clip(cls, folder: Path) -> Self:
        import open_clip

        if not (folder / _CONFIG).is_file():
            raise InputError(f"{folder} is no open_clip model: it has no {_CONFIG}")
        config = json.loads((folder / _CONFIG).read_bytes())
        words, source = dict(config["model_cfg"]["text_cfg"]), f"local-dir:{folder}"
        if name := words.get("hf_model_name"):
            # The text tower's shape comes from the folder where we saved it, so none is downloaded.
            words["hf_model_name"] = str(folder / "text") if (folder / "text").is_dir() else name
            words["hf_model_pretrained"] = False
        clip = open_clip.create_model(
            source, require_pretrained=True, pretrained_text=False, text_cfg=words
        )
        return cls(clip, open_clip.get_tokenizer(source), config)

    @classmethod
    def _from_graphs(cls, folder: Path, graphs: Path, has_probe: bool) -> Self | None:
        config = json.loads((folder / _CONFIG).read_bytes())
        if not (graphs / tower_name(config, "text")).exists():
            return None
        clip = GraphClip(config, graphs, has_probe)
        # Not strict, because the logit scale and a placeholder image tower are left over.
        clip.load_state_dict(load_file(folder / _WEIGHTS), strict=False)
        return cls(clip, clip_tokenizer(config["model_cfg"]["text_cfg"]["context_length"]), config)

    @classmethod
    def load(cls, folder: Path, graphs: Path | None = None) -> Self:
        described = manifest.read_description(folder / "scorer.json")
        has_probe = (folder / _PROBE).exists()
        scorer = graphs and cls._from_graphs(folder, graphs, has_probe)
        scorer = scorer or cls._from_open_clip(folder)
        scorer.matching.load_state_dict(load_file(folder / _HEAD))
        scorer.w = described["w"]
        if has_probe:
            parts, weights = model_folder.read_probe_tower(described, load_file(folder / _PROBE))
            built = [members.build(part, graphs) for part in parts]
            scorer.probe_tower = ProbeTower(built, len(weights["prior"]), scorer.width)
            scorer.probe_tower.load_state_dict(weights)
        return scorer.eval()

    def save(self, folder: Path) -> None:
        parts = self.probe_tower and [*map(members.describe, self.probe_tower.ensemble.members)]
        manifest.write_description(folder / "scorer.json", {"w": self.w, "members": parts})
        if self.probe_tower:
            save_weights(snapshot(self.probe_tower), folder / _PROBE)
        (folder / _CONFIG).write_text(json.dumps(self.config, indent=1))
        save_weights(snapshot(self.clip), folder / _WEIGHTS)
        save_weights(snapshot(self.matching), folder / _HEAD)
        if hasattr(self.tokenizer, "save_pretrained"):
            self.tokenizer.save_pretrained(folder)
        if self.config["model_cfg"]["text_cfg"].get("hf_model_name"):
            self.clip.text.config.save_pretrained(folder / "text")

    @torch.no_grad()
    def start_image_tower(self, backbone: Backbone) -> None:
        """Give a timm image tower the weights of the stages that `backbone`, of its kind, has."""
        stages = backbone.stages.state_dict().values()
        for weight, start in zip(
            self.clip.visual.trunk.state_dict().values(), stages, strict=False
        ):
            weight.copy_(start)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        freeze_batch_statistics(self)
        return self

    def encode_studies(self, batch: dict[str, Tensor], part_size: int | None = None) -> Tensor:
        """[studies, width] at unit length, the mean over a study's `images`."""
        if self.probe_tower:
            vectors: Tensor = self.probe_tower(batch)
            return vectors
        each = encode_in_parts(self._encode_images, batch["images"], part_size)
        present = batch["present"]
        return F.normalize(
            each.new_zeros(*present.shape, each.shape[1]).index_put((present,), each).sum(1)
        )

    @torch.no_grad()
    def encode_exams(self, exams: Iterable[Exam], inputs: InputFormat, runtime: Runtime) -> Tensor:
        parts = (inputs.clean(batch) for batch in batches(exams, runtime.inference_batch))
        with runtime.autocast():
            return torch.cat([self.encode_studies(on_device(one, runtime.device)) for one in parts])

    def _encode_images(self, pixels: Tensor) -> Tensor:
        return F.normalize(self.clip.encode_image(self.normalise(pixels)).float())

    def normalise(self, pixels: Tensor) -> Tensor:
        """The image tower's input, from uint8 [images, size, size]."""
        statistics = self.config.get("preprocess_cfg", {})
        if not {"mean", "std"} <= statistics.keys():
            from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD

            statistics = {"mean": OPENAI_DATASET_MEAN, "std": OPENAI_DATASET_STD} | statistics
        mean, std = torch.tensor([statistics["mean"], statistics["std"]], device=pixels.device)[
            ..., None, None
        ]
        grey = F.interpolate(
            pixels[:, None] / 255, self._image_size, mode="bilinear", antialias=True
        )
        return ((grey - mean) / std).contiguous(memory_format=torch.channels_last)

    def tokenize(self, reports: Sequence[str]) -> Tensor:
        ids: Tensor = self.tokenizer(
            [" ".join(map(" ".join, tokenization.sentence_tokens(r))) for r in reports]
        )
        tower: Any = getattr(self.clip, "text", None)
        # A causal tower that pools at the last word never looks at the padding after it.
        if getattr(tower, "pool_type", None) == "argmax" and tower.attn_mask is not None:
            return ids[:, : int(ids.argmax(1).max()) + 1]
        return ids

    def encode_ids(self, ids: Tensor) -> Tensor:
        return F.normalize(self.clip.encode_text(ids).float())

    @torch.no_grad()
    def encode_reports(self, reports: Sequence[str]) -> Tensor:
        """[reports, width]. Identical texts are encoded once, in batches of like length."""
        unique, device = (
            sorted(set(reports), key=lambda one: (len(one), one)),
            self.matching.weight.device,
        )
        parts = [
            self.encode_ids(self.tokenize(unique[start : start + _TEXT_BATCH]).to(device))
            for start in range(0, len(unique), _TEXT_BATCH)
        ]
        rows = {report: row for row, report in enumerate(unique)}
        return torch.cat(parts)[[rows[report] for report in reports]]

    def match_logits(self, images: Tensor, reports: Tensor) -> Tensor:
        """REMOTE's matching head. On the two vectors side by side, a linear layer could not tell
        whether they belong together, so it is given their product as well."""
        product = images * reports * images.shape[-1] ** 0.5
        logits: Tensor = self.matching(torch.cat([images, reports, product], -1))
        return logits.float()

    @torch.no_grad()
    def judge(self, images: Tensor, reports: Tensor) -> dict[str, list[float]]:
        """The score columns for pairs of encoded images and reports."""
        cosine = (images * reports).sum(-1).double()
        return {
            "cosine": cosine.tolist(),
            "medclip_score": medclip_score(cosine, self.w).tolist(),
            "itm_prob": self.match_logits(images, reports).softmax(-1)[:, 1].tolist(),
        }

    def score(self, images: Sequence[Tensor | None], reports: Sequence[str]) -> list[float]:
        """The MedCLIPScore of each encoded image with its report."""
        vectors = torch.stack([one for one in images if one is not None])
        return self.judge(vectors, self.encode_reports(reports))["medclip_score"]
