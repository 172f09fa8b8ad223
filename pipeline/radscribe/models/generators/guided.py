"""The Transformer, also given its findings and the clinical features.

It learns from the findings that a training report states, and writes from those that the encoder
predicts. Recombined reports, which have no image, teach it that the findings determine the text.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from radscribe.models.encoder.network import Encoded, EncoderConfig
from radscribe.models.generators.beam import Beam, BeamConfig
from radscribe.models.generators.checking import Checker, Unchecked
from radscribe.models.generators.interface import (
    Candidate,
    Context,
    Generator,
    TargetContext,
)
from radscribe.models.generators.transformer import build_decoder, decode, tokens_of
from radscribe.text.targets.findings import SIDES
from radscribe.text.targets.sentences import Sentence

_CHANCE_OF_NO_REGIONS = 0.5
_MAX_REMEMBERED = 50_000
_Finding = tuple[int, ...]
"""A disease's index, then its row of attributes."""
_Findings = tuple[_Finding, ...]


class GuidedGenerator(Generator):
    encoder_learns_from = "labels"
    follows_findings = True

    def build(self, encoder: EncoderConfig) -> None:
        config, vocabulary = self.config, self.vocabulary
        self.regions = nn.Linear(encoder.width, config.width) if config.reads_regions else None
        self.clinical = (
            nn.Linear(config.clinical_width, config.width) if config.clinical_width else None
        )
        self.diseases = nn.Parameter(torch.randn(len(self.labels.diseases), config.width))
        self.details = nn.Parameter(0.5 * torch.randn(4, len(SIDES), config.width))
        self.summary = nn.Parameter(torch.randn(config.width))
        self.decoder = build_decoder(config, len(vocabulary))
        self.checker = Checker(vocabulary, self.reader, self.decoding)
        self._beams: dict[tuple[_Findings, BeamConfig], list[Beam]] = {}
        self._drafts: dict[tuple[_Findings, BeamConfig, int], list[Candidate]] = {}
        self.register_load_state_dict_post_hook(lambda generator, _: generator._forget())

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._forget()
        return super().train(mode)

    def targets(
        self,
        reports: list[list[Sentence]],
        rngs: Sequence[np.random.Generator],
        context: TargetContext,
    ) -> dict[str, Tensor]:
        batch = self._encode(reports, "")
        batch["hides_regions"] = torch.tensor(
            [rng.random() < _CHANCE_OF_NO_REGIONS for rng in rngs]
        )
        if extra := [
            context.recombiner.draw(rng) for rng in rngs for _ in range(context.recombined)
        ]:
            batch |= self._encode(extra, "recombined_")
        return batch

    def losses(self, context: Context, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return self._losses(context.encoded, batch)

    def losses_without_image(self, batch: dict[str, Tensor]) -> dict[str, Tensor] | None:
        return self._losses(None, batch) if self.regions is None else None

    def _losses(self, encoded: Encoded | None, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        memory = self._memory(encoded, batch["clinical"], batch["stated"], batch["hides_regions"])
        losses = {"words": self.decoder.loss(batch["ids"], *memory)}
        if "recombined_ids" in batch:
            memory = self._findings(batch["recombined_stated"])
            losses["recombined"] = self.decoder.loss(batch["recombined_ids"], *memory)
        return losses

    def write(self, context: Context, search: BeamConfig) -> list[list[Candidate]]:
        """Given alternatives, each gets a search of its own, and its best report."""
        if len(self._beams) > _MAX_REMEMBERED:
            self._forget()
        choices = context.attributes[:, None]
        if context.alternatives is not None:
            choices = torch.cat([choices, context.alternatives], 1)
        studies = [list(map(_findings_of, study)) for study in choices.tolist()]
        count = search.beams if context.alternatives is None else 1
        particular = self._particular_beams(context, search)
        shared = {study[0] for row, study in enumerate(studies) if row not in particular}
        self._search(shared.union(*(study[1:] for study in studies)), search)
        alone: set[_Findings] = {
            (one,) for study in studies for findings in study for one in findings
        }
        self._search(alone, self._one_finding_search)

        own = [self._unchecked(beams, studies[row][0], count) for row, beams in particular.items()]
        checked = dict(zip(particular, self.checker(own), strict=True))
        wanted = {(one, 1) for study in studies for one in study[1:]}
        self._check(wanted | {(one, count) for one in shared}, search)
        return [
            (checked.get(row) or self._drafts[first, search, count])
            + [self._drafts[one, search, 1][0] for one in others]
            for row, (first, *others) in enumerate(studies)
        ]

    def _forget(self) -> None:
        self._beams.clear()
        self._drafts.clear()

    def _particular_beams(self, context: Context, search: BeamConfig) -> dict[int, list[Beam]]:
        """The beams of the studies for which the decoder reads more than their findings."""
        hides_regions = context.encoded.visible.new_zeros(len(context.attributes))
        memory, visible = self._memory(
            context.encoded, context.clinical, context.attributes, hides_regions
        )
        rows = visible[:, 1 + len(self.diseases) :].any(1).nonzero()[:, 0].tolist()
        beams = decode(self.decoder, memory[rows], visible[rows], search) if rows else []
        return dict(zip(rows, beams, strict=True))

    def _search(self, sets: set[_Findings], search: BeamConfig) -> None:
        """Decode from each new set of findings alone. What follows from it is the same for every
        study, so it is kept until the weights change."""
        if not (new := sorted(one for one in sets if (one, search) not in self._beams)):
            return
        attributes = np.zeros((len(new), len(self.diseases), 4), np.int64)
        for row, findings in enumerate(new):
            for disease, *said in findings:
                attributes[row, disease] = said
        memory = self._findings(torch.from_numpy(attributes).to(self.summary.device))
        for findings, beams in zip(new, decode(self.decoder, *memory, search), strict=True):
            self._beams[findings, search] = beams

    def _check(self, wanted: set[tuple[_Findings, int]], search: BeamConfig) -> None:
        """Make that many candidates for each set of findings, unless they are remembered."""
        new = [(one, search, count) for one, count in wanted]
        new = [key for key in new if key not in self._drafts]
        searches = [self._unchecked(self._beams[one, search], one, count) for one, _, count in new]
        self._drafts.update(zip(new, self.checker(searches), strict=True))

    def _unchecked(self, beams: list[Beam], findings: _Findings, count: int) -> Unchecked:
        rows = {self.labels.diseases[one[0]]: one[1:] for one in findings}
        spare = [beam for one in findings for beam in self._beams[(one,), self._one_finding_search]]
        return Unchecked(beams, rows, spare, count)

    @cached_property
    def _one_finding_search(self) -> BeamConfig:
        return BeamConfig(beams=4, max_tokens=min(32, self.config.max_tokens))

    def _encode(self, reports: list[list[Sentence]], prefix: str) -> dict[str, Tensor]:
        attributes = [
            self.labels.attributes(m for one in report for m in one.mentions) for report in reports
        ]
        ids = self.vocabulary.encode(list(map(tokens_of, reports)), self.config.max_tokens)
        return {f"{prefix}ids": ids, f"{prefix}stated": torch.from_numpy(np.stack(attributes))}

    def _findings(self, attributes: Tensor) -> tuple[Tensor, Tensor]:
        """A memory slot for each disease in `attributes`, and one that sums them up."""
        stated = attributes[..., 0] > 0
        details = nn.functional.one_hot(attributes, len(SIDES)).flatten(
            2
        ).float() @ self.details.flatten(0, 1)
        summary = self.summary + stated.float() @ self.diseases
        memory = torch.cat([summary[:, None], self.diseases + details], 1)
        return memory, nn.functional.pad(stated, (1, 0), value=True)

    def _memory(
        self, encoded: Encoded | None, clinical: Tensor, attributes: Tensor, hides_regions: Tensor
    ) -> tuple[Tensor, Tensor]:
        findings, stated = self._findings(attributes)
        slots, visible = [findings], [stated]
        if self.regions is not None and encoded is not None:
            # The encoder learns from labels alone: words would teach it to recognise its images.
            slots.append(self.regions(encoded.regions.detach()))
            visible.append(encoded.visible & ~hides_regions[:, None])
        if self.clinical is not None:
            slots.append(self.clinical(clinical)[:, None])
            visible.append(clinical.any(1, keepdim=True))
        return torch.cat(slots, 1), torch.cat(visible, 1)


def _findings_of(attributes: list[list[int]]) -> _Findings:
    return tuple((disease, *row) for disease, row in enumerate(attributes) if row[0])
