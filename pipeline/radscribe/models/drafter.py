"""An encoder and a generator as one model, which is what a teacher or a student is."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from radscribe.core import manifest
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.folder import WEIGHTS, parse_config
from radscribe.models.encoder.network import Encoded, Encoder, finding_losses
from radscribe.models.generators.beam import Search
from radscribe.models.generators.consensus import Usage
from radscribe.models.generators.guided import GuidedGenerator
from radscribe.models.generators.hierarchical.generator import HierarchicalGenerator
from radscribe.models.generators.interface import Context, Generator, GeneratorConfig, Written
from radscribe.models.generators.transformer import TransformerGenerator
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.checkpoint import snapshot

_BACKBONE_BATCH = 16


@dataclass(frozen=True)
class Habits:
    """What a model was trained to expect, and how it writes."""

    search: Search
    drop_history: bool
    findings_first: bool
    use_clinical: bool
    """Whether the pipeline gives it clinical features outside training."""
    several_views: bool
    """Whether any training study had more than one image."""
    usage: Usage | None
    """What the guided generator words its drafts by."""


@dataclass(frozen=True)
class Drafted:
    beams: list[Written]
    probabilities: Tensor
    """[labels]."""
    findings: list[str]
    """The diseases over the encoder's threshold."""
    focus: Tensor
    """[grid, grid]."""
    pooled: Tensor


class Drafter(nn.Module):
    def __init__(
        self,
        encoder: Encoder,
        config: GeneratorConfig,
        vocabulary: Vocabulary,
        clinical: ClinicalFeatures,
        habits: Habits,
        labeler: Labeler,
    ) -> None:
        super().__init__()
        self.encoder, self.config, self.vocabulary = encoder, config, vocabulary
        self.clinical, self.habits, self.labeler = clinical, habits, labeler
        self.generator: Generator
        reader = SentenceReader(labeler, findings_first=habits.findings_first)
        match config.name:
            case "transformer":
                self.generator = TransformerGenerator(config, encoder.config, vocabulary)
            case "guided":
                self.generator = GuidedGenerator(
                    config, encoder.config, vocabulary, reader, habits.usage
                )
            case "hierarchical":
                self.generator = HierarchicalGenerator(config, encoder.config, vocabulary, reader)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and self.generator.encoder_learns_from != "nothing")
        return self

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        learns_from = self.generator.encoder_learns_from
        encoded = self.encoder(batch, shield=learns_from == "words")
        losses = self.generator.losses(self._context(encoded, batch), batch)
        if learns_from != "nothing":
            losses |= finding_losses(encoded, batch["beliefs"], batch["plans"])
        return losses

    @torch.no_grad()
    def encode(self, inputs: dict[str, Tensor]) -> Encoded:
        """The backbone takes a few images at a time: its activations dwarf the decoder's."""
        backbone, parts = self.encoder.backbone, inputs["images"].split(_BACKBONE_BATCH)
        features = torch.cat([backbone(part, self.encoder.cut) for part in parts])
        return self.encoder.read(features, inputs)

    @torch.no_grad()
    def draft(self, inputs: dict[str, Tensor], beams: int | None = None) -> list[Drafted]:
        encoded, search = self.encode(inputs), self.habits.search
        context = self._context(encoded, inputs)
        written = self.generator.write(context, replace(search, beams=beams or search.beams))
        diseases = self.encoder.config.labels.diseases
        found = [
            [d for d, said in zip(diseases, row, strict=True) if said]
            for row in context.plans[..., 0].tolist()
        ]
        probabilities, focus = self.encoder.calibration(encoded.logits), self.encoder.focus(encoded)
        columns = (written, probabilities.cpu(), found, focus.cpu(), encoded.pooled.float().cpu())
        return [Drafted(*study) for study in zip(*columns, strict=True)]

    def _context(self, encoded: Encoded, inputs: dict[str, Tensor]) -> Context:
        margins = self.encoder.calibration.margins(encoded.logits.detach())
        return Context(encoded, margins, self.encoder.plan(encoded), inputs["clinical"])

    def save(self, folder: Path) -> None:
        description: dict[str, Any] = {
            "encoder": asdict(self.encoder.config),
            "generator": asdict(self.config),
            "habits": asdict(self.habits),
            "vocabulary": self.vocabulary.words,
            "indication_words": self.clinical.words,
        }
        if isinstance(self.generator, GuidedGenerator):
            description["rehearsed"] = self.generator.rehearsed
        manifest.write_description(folder / "model.json", description)
        weights = snapshot(self) | {"indication_vectors": torch.from_numpy(self.clinical.vectors)}
        save_file(weights, folder / WEIGHTS)

    @classmethod
    def load(
        cls, folder: Path, labeler: Labeler, description: dict[str, Any] | None = None
    ) -> Self:
        description = description or manifest.read_description(folder / "model.json")
        weights = load_file(folder / WEIGHTS)
        drafter = cls(
            Encoder(parse_config(description["encoder"])),
            TypeAdapter(GeneratorConfig).validate_python(description["generator"]),
            Vocabulary(description["vocabulary"]),
            ClinicalFeatures(
                description["indication_words"], weights.pop("indication_vectors").numpy()
            ),
            TypeAdapter(Habits).validate_python(description["habits"]),
            labeler,
        )
        drafter.load_state_dict(weights)
        if isinstance(drafter.generator, GuidedGenerator):
            drafter.generator.recall(description["rehearsed"])
        return drafter.eval()
