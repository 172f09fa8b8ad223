"""The Transformer, also given its findings and the clinical features.

It learns from the findings that a training report states, and writes from those that the encoder
predicts. Recombined reports, which have no image, teach it that the findings determine the text.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from radscribe.models.encoder.network import EncoderConfig
from radscribe.models.generators.beam import Beam, Search
from radscribe.models.generators.consensus import Rewording, Usage
from radscribe.models.generators.consistency import Planned, agrees, consistent, missing
from radscribe.models.generators.interface import Context, GeneratorConfig, TeachingAids, Written
from radscribe.models.generators.transformer import build_decoder, decode, tokens_of
from radscribe.models.generators.vocabulary import Vocabulary
from radscribe.text import tokenization
from radscribe.text.targets.findings import SIDES
from radscribe.text.targets.sentences import Sentence, SentenceReader

_CHANCE_OF_NO_REGIONS = 0.5
_ALONE = Search(beams=4, max_tokens=32)
_NORMAL, _EACH = Search(beams=256, max_tokens=50), Search(beams=24, max_tokens=24)
_Finding = tuple[int, ...]
"""A disease's index, then its row of a plan."""


class GuidedGenerator(nn.Module):
    encoder_learns_from: Literal["words", "labels", "nothing"] = "labels"

    def __init__(
        self,
        config: GeneratorConfig,
        encoder: EncoderConfig,
        vocabulary: Vocabulary,
        reader: SentenceReader,
        usage: Usage | None,
    ) -> None:
        super().__init__()
        self.config, self.vocabulary, self.reader = config, vocabulary, reader
        self.labels, self.usage = encoder.labels, usage
        self.regions = nn.Linear(encoder.width, config.width)
        self.clinical = (
            nn.Linear(config.clinical_width, config.width) if config.clinical_width else None
        )
        self.diseases = nn.Parameter(torch.randn(len(self.labels.diseases), config.width))
        self.details = nn.Parameter(0.5 * torch.randn(4, len(SIDES), config.width))
        self.summary = nn.Parameter(torch.randn(config.width))
        self.decoder = build_decoder(config, len(vocabulary))
        self.recall([])

    def targets(
        self, reports: list[list[Sentence]], rngs: Sequence[np.random.Generator], aids: TeachingAids
    ) -> dict[str, Tensor]:
        batch = self._encode(reports, "")
        batch["blind"] = torch.tensor([rng.random() < _CHANCE_OF_NO_REGIONS for rng in rngs])
        if extra := [aids.recombiner.draw(rng) for rng in rngs for _ in range(aids.recombined)]:
            batch |= self._encode(extra, "recombined_")
        return batch

    def losses(self, context: Context, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        memory = self._memory(context, batch["stated"], batch["blind"])
        losses = {"words": self.decoder.loss(batch["ids"], *memory)}
        if "recombined_ids" in batch:
            memory = self._findings(batch["recombined_stated"])
            losses["recombined"] = self.decoder.loss(batch["recombined_ids"], *memory)
        return losses

    def write(self, context: Context, search: Search) -> list[list[Written]]:
        sighted = context.encoded.visible.new_zeros(len(context.plans))
        beams = decode(self.decoder, *self._memory(context, context.plans, sighted), search)
        findings = [
            {self.labels.diseases[d]: (d, *row) for d, row in enumerate(plan) if row[0]}
            for plan in context.plans.tolist()
        ]
        alone = self._written_alone(sorted({one for study in findings for one in study.values()}))
        return [self._revise(*study, alone) for study in zip(beams, findings, strict=True)]

    @torch.no_grad()
    def rehearse(self) -> None:
        """Collect the usual sentences that the decoder writes for no finding, and for each one."""
        if self.usage:
            count = len(self.labels.diseases)
            plans = self.summary.new_zeros(count + 1, count, 4, dtype=torch.long)
            plans[1:, :, 0].fill_diagonal_(1)
            written = self._sentences_for(plans[:1], _NORMAL) + self._sentences_for(
                plans[1:], _EACH
            )
            sentences = {" ".join(one.tokens) for some in written for one in some}
            self.recall(sorted(sentences.intersection(self.usage.sentences)))

    def recall(self, rehearsed: list[str]) -> None:
        self.rehearsed = rehearsed
        options = [self.reader.sentence(tuple(one.split())) for one in rehearsed]
        self._reword = self.usage and Rewording(self.usage, options)

    def _encode(self, reports: list[list[Sentence]], prefix: str) -> dict[str, Tensor]:
        plans = [self.labels.plan(m for one in report for m in one.mentions) for report in reports]
        ids = self.vocabulary.encode(list(map(tokens_of, reports)), self.config.max_tokens)
        return {f"{prefix}ids": ids, f"{prefix}stated": torch.from_numpy(np.stack(plans))}

    def _findings(self, plans: Tensor) -> tuple[Tensor, Tensor]:
        """A memory slot for each disease in `plans`, and one that sums them up."""
        stated = plans[..., 0] > 0
        details = nn.functional.one_hot(plans, len(SIDES)).flatten(
            2
        ).float() @ self.details.flatten(0, 1)
        summary = self.summary + stated.float() @ self.diseases
        memory = torch.cat([summary[:, None], self.diseases + details], 1)
        return memory, nn.functional.pad(stated, (1, 0), value=True)

    def _memory(self, context: Context, plans: Tensor, blind: Tensor) -> tuple[Tensor, Tensor]:
        findings, stated = self._findings(plans)
        # The encoder learns from labels alone: words would teach it to recognise training images.
        slots = [findings, self.regions(context.encoded.regions.detach())]
        visible = [stated, context.encoded.visible & ~blind[:, None]]
        if self.clinical is not None:
            slots.append(self.clinical(context.clinical)[:, None])
            visible.append(context.clinical.any(1, keepdim=True))
        return torch.cat(slots, 1), torch.cat(visible, 1)

    def _read(self, beam: Beam) -> list[Sentence]:
        return [self.reader.sentence(tokens) for tokens in self.vocabulary.sentences(beam.ids)]

    def _written_alone(self, findings: list[_Finding]) -> dict[_Finding, list[Sentence]]:
        """The sentences that the decoder writes when each finding is all that it is told."""
        if not findings:
            return {}
        rows = torch.tensor(findings, device=self.summary.device)
        plans = rows.new_zeros(len(rows), len(self.labels.diseases), 4)
        plans[torch.arange(len(rows)), rows[:, 0]] = rows[:, 1:]
        return dict(zip(findings, self._sentences_for(plans, _ALONE), strict=True))

    def _sentences_for(self, plans: Tensor, search: Search) -> list[list[Sentence]]:
        search = replace(search, max_tokens=min(search.max_tokens, self.config.max_tokens))
        written = decode(self.decoder, *self._findings(plans), search)
        return [[one for beam in beams for one in self._read(beam)] for beams in written]

    def _revise(
        self,
        beams: list[Beam],
        findings: dict[str, _Finding],
        alone: dict[_Finding, list[Sentence]],
    ) -> list[Written]:
        """Drop what disagrees with the findings, add what was left out, and put first the beam
        that needed the least of either. That one is then reworded."""
        planned: Planned = {disease: SIDES[finding[2]] for disease, finding in findings.items()}
        revised = []
        for beam in beams:
            written = self._read(beam)
            kept = consistent(written, planned)
            left_out = missing(kept, planned)
            changes = len(written) - len(kept) + len(left_out)
            for disease in left_out:
                options = (
                    s
                    for s in alone[findings[disease]]
                    if disease in s.asserts and agrees(s, planned)
                )
                if (sentence := next(options, None)) is not None:
                    kept = consistent([sentence, *kept], planned)
            revised.append((changes, self.reader.arrange(kept) or written, beam.log_prob))
        _, reports, log_probs = zip(*sorted(revised, key=lambda one: one[0]), strict=True)
        first = self._reword(reports[0], planned) if self._reword else reports[0]
        return [
            Written(tokenization.readable(tokens_of(report)), log_prob)
            for report, log_prob in zip([first, *reports[1:]], log_probs, strict=True)
        ]
