"""An encoder and a generator as one model, which is what a teacher or a student is."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import torch
from pydantic import TypeAdapter
from safetensors.torch import load_file
from torch import Tensor, nn

from radscribe.core import manifest
from radscribe.models import migration
from radscribe.models.encoder.calibration import Calibration
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.folder import WEIGHTS, parse_config
from radscribe.models.encoder.network import Encoded, Encoder, finding_losses
from radscribe.models.ensemble.ensemble import Ensemble
from radscribe.models.generators.interface import (
    Candidate,
    Context,
    DecodingConfig,
    Generator,
    GeneratorConfig,
)
from radscribe.models.generators.registry import GENERATORS
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.models.reliability import Reliability
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.checkpoint import save_weights, snapshot


@dataclass(frozen=True)
class DraftedStudy:
    beams: list[Candidate]
    probabilities: Tensor
    """[labels]."""
    findings: list[str]
    """The diseases over the classifier's threshold."""
    focus: Tensor
    """[grid, grid]."""
    pooled: Tensor


def generator_class(name: str) -> type[Generator]:
    found: type[Generator] = resolve_name(GENERATORS[name])
    return found


class Drafter(nn.Module):
    def __init__(
        self,
        encoder: Encoder,
        config: GeneratorConfig,
        vocabulary: Vocabulary,
        clinical: ClinicalFeatures,
        decoding: DecodingConfig,
        labeler: Labeler,
    ) -> None:
        super().__init__()
        self.encoder, self.config, self.vocabulary = encoder, config, vocabulary
        self.clinical, self.decoding, self.labeler = clinical, decoding, labeler
        reader = SentenceReader(labeler, findings_first=decoding.findings_first)
        self.generator = generator_class(config.name)(
            config, encoder.config, vocabulary, reader, decoding
        )
        self.ensemble: Ensemble | None = None
        """With one, the findings are the ensemble's. The encoder still gives their places."""
        self.reliability: dict[str, Reliability] = {}
        """Under "alone" for the encoder's own findings, and under "ensemble" for those."""
        self.nameable_places: Tensor | None = None
        """[diseases, 2]: whether a grounded draft may name a disease's side, and its zone."""

    @property
    def variant(self) -> str:
        return "alone" if self.ensemble is None else "ensemble"

    @property
    def calibration(self) -> Calibration:
        return self.encoder.calibration if self.ensemble is None else self.ensemble.calibration

    @property
    def trains_encoder(self) -> bool:
        return any(weight.requires_grad for weight in self.encoder.parameters())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and self.trains_encoder)
        return self

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        encoded = self.encoder(batch, detach_heads=self.generator.encoder_learns_from == "words")
        losses = self.generator.losses(self._context(encoded, batch), batch)
        if self.trains_encoder:
            losses |= finding_losses(encoded, batch["soft_labels"], batch["attributes"])
        return losses

    @torch.no_grad()
    def encode(self, inputs: dict[str, Tensor]) -> Encoded:
        """The network's own outputs. Under cross-validation it has trained on the validation
        studies, so their `out_of_fold` logits take the place of its own."""
        encoded = self.encoder.infer(inputs)
        return replace(encoded, logits=inputs.get("out_of_fold", encoded.logits))

    @torch.no_grad()
    def draft(self, inputs: dict[str, Tensor], diverse: bool = False) -> list[DraftedStudy]:
        """With `diverse`, a study's candidates differ in their findings if the generator can."""
        encoded, search = self.encode(inputs), self.decoding.search
        if self.ensemble is not None:
            logits = self.ensemble(self.ensemble.member_scores(encoded.logits, inputs))
            encoded = replace(encoded, logits=logits)
        context = self._context(encoded, inputs, search.beams - 1 if diverse else 0)
        diseases = self.encoder.config.labels.diseases
        found = [
            [disease for disease, said in zip(diseases, row, strict=True) if said]
            for row in context.attributes[..., 0].tolist()
        ]
        probabilities = self.calibration(encoded.logits)
        columns = (
            self.generator.write(context, search),
            probabilities.cpu(),
            found,
            encoded.focus(probabilities).cpu(),
            encoded.pooled.float().cpu(),
        )
        return [DraftedStudy(*study) for study in zip(*columns, strict=True)]

    def named(self, reports: list[str]) -> Tensor:
        """[reports, diseases]: which diseases each report names."""
        diseases = self.encoder.config.labels.diseases
        found = (self.labeler.label(report).found for report in reports)
        return torch.tensor([[disease in one for disease in diseases] for one in found])

    def confidence(self, drafted: DraftedStudy) -> float | None:
        """The chance that the first draft's findings are all right, if the model has fitted it."""
        if (reliability := self.reliability.get(self.variant)) is None:
            return None
        named = self.named([drafted.beams[0].report])
        return float(reliability.confidence(drafted.probabilities[None], named))

    def _context(
        self, encoded: Encoded, inputs: dict[str, Tensor], alternatives: int = 0
    ) -> Context:
        margins = self.calibration.margins(encoded.logits.detach())
        of_diseases = margins[:, : len(self.encoder.config.labels.diseases)]
        attributes, found = encoded.attributes(of_diseases.shape[1]), of_diseases > 0
        if self.nameable_places is not None:
            attributes[..., 1:3] *= self.nameable_places.to(attributes.device)
        others = None
        if alternatives:
            # Each alternative reverses one decision, beginning with the closest to its threshold.
            closest = of_diseases.abs().argsort(dim=1, stable=True)[:, :alternatives]
            reversed_one = found[:, None] ^ nn.functional.one_hot(closest, found.shape[1]).bool()
            others = attributes[:, None] * reversed_one[..., None]
        return Context(encoded, margins, attributes * found[..., None], inputs["clinical"], others)

    def save(self, folder: Path) -> None:
        description: dict[str, Any] = {
            "encoder": asdict(self.encoder.config),
            "generator": asdict(self.config),
            "decoding": asdict(self.decoding),
            "vocabulary": self.vocabulary.words,
            "indication_words": self.clinical.words,
            "stock_sentences": self.generator.stock_sentences,
            "reliability": {variant: asdict(one) for variant, one in self.reliability.items()},
            "nameable_places": None,
            "ensemble": None,
        }
        if self.nameable_places is not None:
            description["nameable_places"] = self.nameable_places.tolist()
        if self.ensemble is not None:
            description["ensemble"] = {
                "networks": [asdict(network.config) for network in self.ensemble.encoders],
                "has_probes": self.ensemble.has_probes,
            }
        manifest.write_description(folder / "model.json", description)
        weights = snapshot(self) | {"indication_vectors": torch.from_numpy(self.clinical.vectors)}
        save_weights(weights, folder / WEIGHTS)

    @classmethod
    def load(
        cls,
        folder: Path,
        labeler: Labeler,
        description: dict[str, Any] | None = None,
        graphs: Path | None = None,
    ) -> Self:
        saved = migration.upgrade(description or manifest.read_description(folder / "model.json"))
        weights = load_file(folder / WEIGHTS)
        drafter = cls(
            Encoder(parse_config(saved["encoder"]), graphs=graphs),
            TypeAdapter(GeneratorConfig).validate_python(saved["generator"]),
            Vocabulary(saved["vocabulary"]),
            ClinicalFeatures(saved["indication_words"], weights.pop("indication_vectors").numpy()),
            TypeAdapter(DecodingConfig).validate_python(saved["decoding"]),
            labeler,
        )
        if members := saved["ensemble"]:
            networks = [Encoder(parse_config(one), graphs=graphs) for one in members["networks"]]
            drafter.ensemble = Ensemble(
                networks, members["has_probes"], drafter.encoder.config.labels
            )
        drafter.load_state_dict(weights)
        drafter.generator.stock_sentences = saved["stock_sentences"]
        drafter.reliability = {k: Reliability(**one) for k, one in saved["reliability"].items()}
        if saved["nameable_places"] is not None:
            drafter.nameable_places = torch.tensor(saved["nameable_places"])
        return drafter.eval()
