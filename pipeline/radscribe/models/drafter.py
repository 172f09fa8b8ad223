"""A classifier and a generator as one model, which is what a teacher or a student is."""

from dataclasses import asdict
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

import torch
from pydantic import TypeAdapter
from torch import Tensor, nn

from radscribe.core import manifest
from radscribe.migration import model_folder
from radscribe.models.calibration.calibration import Decisions
from radscribe.models.classifier import members
from radscribe.models.classifier.classifier import Classifier
from radscribe.models.encoder.clinical import ClinicalFeatures
from radscribe.models.encoder.inputs import InputFormat
from radscribe.models.encoder.network import Encoded, Encoder, finding_losses
from radscribe.models.generators.interface import (
    Candidate,
    Context,
    DecodingConfig,
    Generator,
    GeneratorConfig,
)
from radscribe.models.generators.registry import GENERATORS
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.text.labeler import Labeler
from radscribe.text.targets.findings import UNKNOWN
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.checkpoint import WEIGHTS, save_weights, snapshot

_PSEUDO_WEIGHT = 0.25


def generator_class(name: str) -> type[Generator]:
    found: type[Generator] = resolve_name(GENERATORS[name])
    return found


class Drafter(nn.Module):
    def __init__(
        self, classifier: Classifier, generator: Generator, clinical: ClinicalFeatures
    ) -> None:
        super().__init__()
        self.classifier, self.generator = classifier, generator
        decoding, lateral = generator.decoding, classifier.network.config.lateral
        self.inputs = InputFormat(clinical, decoding.use_clinical, lateral, decoding.several_views)

    def with_classifier(self, classifier: Classifier) -> "Drafter":
        return Drafter(classifier, self.generator, self.inputs.clinical).eval()

    @property
    def trains_network(self) -> bool:
        return any(weight.requires_grad for weight in self.classifier.network.parameters())

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.classifier.train(mode and self.trains_network)
        return self

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        """The losses of a model whose classifier is its network alone."""
        if not self.trains_network and (losses := self.generator.losses_without_image(batch)):
            return losses
        detach_heads = self.generator.encoder_learns_from == "words"
        encoded = self.classifier.network(batch, detach_heads)
        decisions = self.classifier.decide(encoded)
        losses = self.generator.losses(_context(encoded, decisions, batch["clinical"], 0), batch)
        if self.trains_network:
            human = batch["hard_labels"].masked_fill(batch["is_pseudo"], UNKNOWN)
            losses |= finding_losses(encoded, human, batch["attributes"])
            # Cross-entropy would teach little of a rare disease, whose probabilities are near 0.
            errors = (encoded.logits - batch["log_odds"]) * batch["is_pseudo"]
            taught = errors[:, : len(self.classifier.labels.diseases) + 1]  # With No Finding.
            losses["pseudo_labels"] = _PSEUDO_WEIGHT * taught.square().sum(1).mean()
        return losses

    @torch.no_grad()
    def write(
        self, encoded: Encoded, decisions: Decisions, clinical: Tensor, diverse: bool = False
    ) -> list[list[Candidate]]:
        """With `diverse`, a study's candidates differ in their findings if the generator can."""
        search = self.generator.decoding.search
        context = _context(encoded, decisions, clinical, search.beams - 1 if diverse else 0)
        return self.generator.write(context, search)

    def save(self, folder: Path) -> None:
        classifier, generator, clinical = self.classifier, self.generator, self.inputs.clinical
        weights = snapshot(self) | {"indication_vectors": torch.from_numpy(clinical.vectors)}
        save_weights(weights, folder / WEIGHTS)
        description = {
            "members": [members.describe(member) for member in classifier.ensemble.members],
            **classifier.calibration.describe(),
            "generator": asdict(generator.config),
            "decoding": asdict(generator.decoding),
            "vocabulary": generator.vocabulary.words,
            "indication_words": clinical.words,
            "sha256": {WEIGHTS: manifest.checksum(folder / WEIGHTS)},
        }
        manifest.write_description(folder / "model.json", description)

    @classmethod
    def load(cls, folder: Path, labeler: Labeler, graphs: Path | None = None) -> Self:
        return cls.restore(*model_folder.read_model(folder), labeler, graphs)

    @classmethod
    def restore(
        cls,
        saved: dict[str, Any],
        weights: dict[str, Tensor],
        labeler: Labeler,
        graphs: Path | None = None,
    ) -> Self:
        network, *others = (members.build(one, graphs) for one in saved["members"])
        assert isinstance(network, Encoder)
        classifier = Classifier(network, others)
        classifier.calibration.restore(saved)
        generator = new_generator(
            TypeAdapter(GeneratorConfig).validate_python(saved["generator"]),
            network,
            Vocabulary(saved["vocabulary"]),
            TypeAdapter(DecodingConfig).validate_python(saved["decoding"]),
            labeler,
        )
        vectors = weights.pop("indication_vectors").numpy()
        drafter = cls(classifier, generator, ClinicalFeatures(saved["indication_words"], vectors))
        drafter.load_state_dict(weights)
        return drafter.eval()


def new_generator(
    config: GeneratorConfig,
    network: Encoder,
    vocabulary: Vocabulary,
    decoding: DecodingConfig,
    labeler: Labeler,
) -> Generator:
    reader = SentenceReader(labeler, findings_first=decoding.findings_first)
    return generator_class(config.name)(config, network.config, vocabulary, reader, decoding)


def _context(
    encoded: Encoded, decisions: Decisions, clinical: Tensor, alternatives: int
) -> Context:
    attributes = decisions.attributes
    margins = decisions.margins[:, : attributes.shape[1]]
    found, others = margins > 0, None
    if alternatives:
        # Each alternative reverses one decision, beginning with the closest to its threshold.
        closest = margins.abs().argsort(dim=1, stable=True)[:, :alternatives]
        reversed_one = found[:, None] ^ nn.functional.one_hot(closest, found.shape[1]).bool()
        others = attributes[:, None] * reversed_one[..., None]
    return Context(encoded, decisions.margins, attributes * found[..., None], clinical, others)
