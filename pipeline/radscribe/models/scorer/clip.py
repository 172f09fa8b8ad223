"""What both scorers share: an open_clip model's text tower, and REMOTE's matching head. Their
folder is one that open_clip can load."""

import copy
import json
from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from radscribe.core.errors import InputError
from radscribe.core.params.profile import ScorerParams
from radscribe.models.scorer.graph_clip import GraphClip, clip_tokenizer, tower_name
from radscribe.models.scorer.interface import Scorer
from radscribe.text import tokenization
from radscribe.training.checkpoint import save_weights, snapshot

if TYPE_CHECKING:
    from radscribe.models.training_context import TrainingContext

_CONFIG, _WEIGHTS = "open_clip_config.json", "open_clip_model.safetensors"
_HEAD = "matching/head.safetensors"
_CONTEXT, _TEXT_BATCH = 160, 128
_TEXT_SETTINGS = {"context_length", "width", "heads", "layers", "mlp_ratio"}


class Clip(Scorer):
    uses_image_tower: ClassVar[bool] = True
    """Whether images go through open_clip's tower."""

    def __init__(self, clip: Any, tokenizer: Any, config: dict[str, Any]) -> None:
        super().__init__()
        self.clip, self.tokenizer, self.config = clip, tokenizer, config
        self.clip.to(memory_format=torch.channels_last)
        self.width: int = config["model_cfg"]["embed_dim"]
        self.matching = nn.Linear(3 * self.width, 2)

    @abstractmethod
    def training_vectors(self, batch: dict[str, Tensor], part_size: int | None) -> Tensor:
        """The vectors of a training batch's studies, from `part_size` images at a time."""

    @abstractmethod
    def alignment_loss(
        self, images: Tensor, reports: Tensor, findings: Tensor, same_text: Tensor
    ) -> Tensor:
        """Draws each report toward the images that have its `findings` [reports, labels]."""

    @classmethod
    def borrowed(cls, context: "TrainingContext") -> Self | None:
        """The scorer of `start_from.model`, if it is of this kind."""
        folder = context.params.start_from.model
        scorer = folder and Scorer.load(Path(folder, "scorer"))
        return scorer if isinstance(scorer, cls) else None

    @classmethod
    def with_new_text_tower(
        cls,
        params: ScorerParams,
        vision: dict[str, Any],
        source: dict[str, Any],
        statistics: dict[str, Any],
    ) -> Self:
        """`vision` is open_clip's config of the image tower. `source` adds where its pretrained
        weights lie, and is not saved."""
        import open_clip

        text = {
            "context_length": _CONTEXT,
            "width": params.text_width,
            "heads": params.text_width // 32,
            "layers": params.text_layers,
            "mlp_ratio": 2.0,
        }
        towers = {"embed_dim": params.text_width, "text_cfg": text, "vision_cfg": vision}
        return cls(
            open_clip.CustomTextCLIP(**copy.deepcopy(towers | {"vision_cfg": vision | source})),
            open_clip.SimpleTokenizer(context_length=_CONTEXT),
            {"model_cfg": towers | {"custom_text": True}, "preprocess_cfg": statistics},
        )

    @classmethod
    def from_open_clip(cls, folder: Path) -> Self:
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
    def _from_graphs(cls, folder: Path, graphs: Path) -> Self | None:
        config = json.loads((folder / _CONFIG).read_bytes())
        if not (graphs / tower_name(config, "text")).exists():
            return None
        clip = GraphClip(config, graphs, cls.uses_image_tower)
        # Not strict, because the logit scale and a placeholder image tower are left over.
        clip.load_state_dict(load_file(folder / _WEIGHTS), strict=False)
        return cls(clip, clip_tokenizer(config["model_cfg"]["text_cfg"]["context_length"]), config)

    @classmethod
    def restore(cls, folder: Path, described: dict[str, Any], graphs: Path | None) -> Self:
        scorer = (graphs and cls._from_graphs(folder, graphs)) or cls.from_open_clip(folder)
        scorer.matching.load_state_dict(load_file(folder / _HEAD))
        return scorer

    def write_files(self, folder: Path) -> dict[str, Any]:
        (folder / _CONFIG).write_text(json.dumps(self.config, indent=1))
        save_weights(snapshot(self.clip), folder / _WEIGHTS)
        save_weights(snapshot(self.matching), folder / _HEAD)
        if hasattr(self.tokenizer, "save_pretrained"):
            self.tokenizer.save_pretrained(folder)
        if self.config["model_cfg"]["text_cfg"].get("hf_model_name"):
            self.clip.text.config.save_pretrained(folder / "text")
        return {}

    def exported_towers(self) -> dict[str, tuple[nn.Module, Tensor]]:
        """Only a text tower of our own kind, with CLIP's tokenizer, can run from a graph."""
        model = self.config["model_cfg"]
        if model["text_cfg"].keys() != _TEXT_SETTINGS or not model.get("custom_text"):
            return {}
        return {tower_name(self.config, "text"): (self.clip.text, self.tokenizer(["normal"]))}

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
        unique = sorted(set(reports), key=lambda report: (len(report), report))
        device = self.matching.weight.device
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

    def match_probability(self, images: Tensor, reports: Tensor) -> list[float]:
        return self.match_logits(images, reports).softmax(-1)[:, 1].tolist()
