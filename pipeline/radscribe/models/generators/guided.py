"""The Transformer, also given its findings and the clinical features.

It learns from the findings that a training report states, and writes from those that the encoder
predicts. Recombined reports, which have no image, teach it that the findings determine the text.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from radscribe.models.encoder.network import EncoderConfig
from radscribe.models.generators.beam import Beam, BeamConfig
from radscribe.models.generators.consensus import ConsensusRewriter
from radscribe.models.generators.consistency import agrees, consistent, missing
from radscribe.models.generators.grounding import Grounding, clash
from radscribe.models.generators.interface import (
    Candidate,
    Context,
    Generator,
    TargetContext,
)
from radscribe.models.generators.transformer import build_decoder, decode, tokens_of
from radscribe.text import tokenization
from radscribe.text.targets.claims import contradicts, unsupported_claims
from radscribe.text.targets.findings import SIDES
from radscribe.text.targets.sentences import Sentence

_CHANCE_OF_NO_REGIONS = 0.5
# The searches for one finding's sentence, for normal sentences, and for each disease's sentences.
_ONE_FINDING_SEARCH = BeamConfig(beams=4, max_tokens=32)
_NORMAL_SEARCH = BeamConfig(beams=256, max_tokens=50)
_DISEASE_SEARCH = BeamConfig(beams=24, max_tokens=24)
_Finding = tuple[int, ...]
"""A disease's index, then its row of attributes."""
_Findings = dict[str, _Finding]
_Sentences = dict[_Finding, list[Sentence]]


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
        self._ground, self._rewriter = Grounding(self.reader), lru_cache(1)(self._make_rewriter)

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
        memory = self._memory(context, batch["stated"], batch["hides_regions"])
        losses = {"words": self.decoder.loss(batch["ids"], *memory)}
        if "recombined_ids" in batch:
            memory = self._findings(batch["recombined_stated"])
            losses["recombined"] = self.decoder.loss(batch["recombined_ids"], *memory)
        return losses

    def write(self, context: Context, search: BeamConfig) -> list[list[Candidate]]:
        hides_regions = context.encoded.visible.new_zeros(len(context.attributes))
        memory = self._memory(context, context.attributes, hides_regions)
        choices = context.attributes[:, None]
        if context.alternatives is not None:
            choices = torch.cat([choices, context.alternatives], 1)
        studies = [list(map(self._by_disease, study)) for study in choices.tolist()]
        alone = self._written_alone(
            sorted({one for study in studies for findings in study for one in findings.values()})
        )
        return [
            self._candidates(beams, study, alone)
            for beams, study in zip(self._decode_distinct(*memory, search), studies, strict=True)
        ]

    @torch.no_grad()
    def after_training(self) -> None:
        """Collect the usual sentences that the decoder writes for no finding, and for each one.

        A grounded draft is checked sentence by sentence, so it may use any that recurs in training.
        """
        if (ngrams := self.decoding.ngrams) and self.decoding.grounded:
            self.stock_sentences = list(ngrams.sentences)
        elif ngrams:
            count = len(self.labels.diseases)
            attributes = self.summary.new_zeros(count + 1, count, 4, dtype=torch.long)
            attributes[1:, :, 0].fill_diagonal_(1)
            written = self._sentences_for(attributes[:1], _NORMAL_SEARCH)
            written += self._sentences_for(attributes[1:], _DISEASE_SEARCH)
            sentences = {" ".join(one.tokens) for some in written for one in some}
            self.stock_sentences = sorted(sentences.intersection(ngrams.sentences))

    def _decode_distinct(
        self, memory: Tensor, visible: Tensor, search: BeamConfig
    ) -> list[list[Beam]]:
        """Without regions, studies with the same findings have the same memory and one search."""
        if self.regions is not None:
            return decode(self.decoder, memory, visible, search)
        keys = torch.cat([(memory * visible[..., None]).flatten(1), visible], 1).float().cpu()
        first: dict[bytes, int] = {}
        owners = [first.setdefault(key.numpy().tobytes(), row) for row, key in enumerate(keys)]
        rows = list(first.values())
        beams = dict(
            zip(rows, decode(self.decoder, memory[rows], visible[rows], search), strict=True)
        )
        return [beams[owner] for owner in owners]

    def _make_rewriter(self, stock_sentences: tuple[str, ...]) -> ConsensusRewriter | None:
        if not self.decoding.ngrams:
            return None
        options = [self.reader.sentence(tuple(one.split())) for one in stock_sentences]
        if not self.decoding.grounded:
            return ConsensusRewriter(self.decoding.ngrams, options)
        supported = [one for one in options if not (unsupported_claims(one) or contradicts([one]))]
        return ConsensusRewriter(self.decoding.ngrams, supported, clash)

    def _by_disease(self, attributes: list[list[int]]) -> _Findings:
        return {self.labels.diseases[d]: (d, *row) for d, row in enumerate(attributes) if row[0]}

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
        self, context: Context, attributes: Tensor, hides_regions: Tensor
    ) -> tuple[Tensor, Tensor]:
        findings, stated = self._findings(attributes)
        slots, visible = [findings], [stated]
        if self.regions is not None:
            # The encoder learns from labels alone: words would teach it to recognise its images.
            slots.append(self.regions(context.encoded.regions.detach()))
            visible.append(context.encoded.visible & ~hides_regions[:, None])
        if self.clinical is not None:
            slots.append(self.clinical(context.clinical)[:, None])
            visible.append(context.clinical.any(1, keepdim=True))
        return torch.cat(slots, 1), torch.cat(visible, 1)

    def _read(self, beam: Beam) -> list[Sentence]:
        return [self.reader.sentence(tokens) for tokens in self.vocabulary.sentences(beam.ids)]

    def _written_alone(self, findings: list[_Finding]) -> _Sentences:
        """The sentences that the decoder writes when each finding is all that it is told."""
        if not findings:
            return {}
        rows = torch.tensor(findings, device=self.summary.device)
        attributes = rows.new_zeros(len(rows), len(self.labels.diseases), 4)
        attributes[torch.arange(len(rows)), rows[:, 0]] = rows[:, 1:]
        return dict(
            zip(findings, self._sentences_for(attributes, _ONE_FINDING_SEARCH), strict=True)
        )

    def _sentences_for(self, attributes: Tensor, search: BeamConfig) -> list[list[Sentence]]:
        search = replace(search, max_tokens=min(search.max_tokens, self.config.max_tokens))
        written = decode(self.decoder, *self._findings(attributes), search)
        return [[one for beam in beams for one in self._read(beam)] for beams in written]

    def _candidates(
        self, beams: list[Beam], choices: list[_Findings], alone: _Sentences
    ) -> list[Candidate]:
        """Each beam held to the likeliest findings, with the one that needed the fewest changes
        first. Given further `choices` of findings, each later beam is held to one of those."""
        revised = [(*self._revise(beam, choices[0], alone), beam) for beam in beams]
        _, reports, beams = map(list, zip(*sorted(revised, key=lambda one: one[0]), strict=True))
        for place, findings in enumerate(choices[1 : len(beams)], 1):
            reports[place] = self._revise(beams[place], findings, alone)[1]
        if rewrite := self._rewriter(tuple(self.stock_sentences)):
            reports[0] = rewrite(reports[0], choices[0])
        return [
            Candidate(tokenization.readable(tokens_of(report)), beam.log_prob)
            for report, beam in zip(reports, beams, strict=True)
        ]

    def _revise(
        self, beam: Beam, findings: _Findings, alone: _Sentences
    ) -> tuple[int, list[Sentence]]:
        """Drop what disagrees with the findings and add what was left out. Returns the number of
        such changes, and the report."""
        expected = {disease: SIDES[finding[2]] for disease, finding in findings.items()}
        written = self._read(beam)
        kept = consistent(written, expected)
        left_out = missing(kept, expected)
        changes = len(written) - len(kept) + len(left_out)
        if self.decoding.grounded:
            spare = (one for finding in findings.values() for one in alone[finding])
            rows = {disease: finding[1:] for disease, finding in findings.items()}
            return changes, self._ground(written, spare, rows)
        for disease in left_out:
            options = (
                s for s in alone[findings[disease]] if disease in s.asserts and agrees(s, expected)
            )
            if (sentence := next(options, None)) is not None:
                kept = consistent([sentence, *kept], expected)
        return changes, self.reader.arrange(kept) or written
