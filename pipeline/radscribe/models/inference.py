"""The one way from pixels to a draft, for the stages and for every command."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from radscribe.core.arrays import batches
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import Exam
from radscribe.models.generators.interface import Candidate
from radscribe.text.targets.stock import Claim
from radscribe.text.tokenization import metric_tokens
from radscribe.text.wording import ACUTE, CRITICAL, DraftSentence, Writer, section_text
from radscribe.training.batches import on_device
from radscribe.training.device import Runtime

if TYPE_CHECKING:
    from radscribe.models.scorer.medclip import MedClip


@dataclass(frozen=True)
class DraftedStudy:
    beams: list[Candidate]
    """The generator's unrestricted reports, best first."""
    probabilities: Tensor
    """[labels]."""
    found: list[str]
    """The diseases over the classifier's threshold."""
    stated: list[str]
    """Those of them that the model can assess."""
    ruled_out: list[str]
    focus: Tensor
    """[grid, grid]."""
    pooled: Tensor
    image_vector: Tensor | None
    """The scorer's, if the predictor has one."""


@dataclass(frozen=True)
class WordedDraft:
    """What a reader is given for one study. `api.draft.Draft` describes each field."""

    report: str
    impression: str | None
    sentences: list[DraftSentence]
    findings: dict[str, float]
    check: dict[str, float]
    ruled_out: list[str]
    probabilities: dict[str, float]
    priority: float | None
    confidence: float | None


@dataclass(frozen=True)
class Predictor:
    drafter: Drafter
    runtime: Runtime
    batch_size: int
    scorer: "MedClip | None" = None

    def __post_init__(self) -> None:
        for model in filter(None, (self.drafter, self.scorer)):
            model.to(self.runtime.device).eval()

    def draft(self, exams: Iterable[Exam], diverse: bool = False) -> Iterator[DraftedStudy]:
        for batch in batches(exams, self.batch_size):
            yield from self._draft_together(batch, diverse)

    def default_draft(self, drafted: DraftedStudy, strict: bool = True) -> WordedDraft:
        """Without `strict`, the report is the generator's unrestricted text."""
        classifier, generated = self.drafter.classifier, drafted.beams[0].report
        diseases = classifier.labels.diseases
        probabilities = dict(zip(diseases, drafted.probabilities.tolist(), strict=False))
        if strict:
            likely = (name for name in drafted.stated if probabilities[name] >= 0.5)
            stated = {name: Claim(hedged=True) for name in likely if name not in CRITICAL}
        else:
            sentences, stated = self._writer.unrestricted(generated)
        ranked = sorted(probabilities.items(), key=lambda item: -item[1])
        check = {name: p for name, p in ranked if name in drafted.stated and name not in stated}
        ruled_out = [name for name in drafted.ruled_out if name not in stated]
        if strict:
            sentences = self._writer.findings(generated, stated, ruled_out, check)
        if self.drafter.generator.decoding.has_impression:
            sentences += self._writer.impression(stated, check)
        return WordedDraft(
            report=section_text(sentences, "findings") if strict else generated,
            impression=section_text(sentences, "impression") or None,
            sentences=sentences,
            findings={name: p for name, p in probabilities.items() if name in stated},
            check=check,
            ruled_out=ruled_out,
            probabilities=probabilities,
            priority=max(probabilities[name] for name in ACUTE),
            confidence=classifier.confidence(drafted.probabilities, stated),
        )

    def views_read(self, views: Sequence[str]) -> dict[str, bool]:
        """Whether each of a study's chosen views is read. The first is taken for the frontal."""
        count = self.drafter.inputs.images_read(views)
        names = ["frontal", *("lateral" if v == "lateral" else "second image" for v in views[1:])]
        return {name: place < count for place, name in enumerate(names)}

    @cached_property
    def _writer(self) -> Writer:
        generator = self.drafter.generator
        if not (counts := generator.decoding.ngrams):
            return Writer(generator.reader)

        def share(sentence: str) -> float:
            """No more of the training reports have the sentence than have its rarest 4-gram."""
            words = metric_tokens(sentence)
            grams = (" ".join(words[i : i + 4]) for i in range(max(len(words) - 3, 1)))
            return min(counts.shares.get(gram, 0) for gram in grams)

        return Writer(generator.reader, sorted(counts.sentences, key=share, reverse=True))

    @torch.no_grad()
    def _draft_together(self, exams: list[Exam], diverse: bool) -> list[DraftedStudy]:
        classifier = self.drafter.classifier
        inputs = on_device(self.drafter.inputs.clean(exams), self.runtime.device)
        with self.runtime.autocast():
            encoded, decisions = classifier(inputs)
            beams = self.drafter.write(encoded, decisions, inputs["clinical"], diverse)
            vectors = [*self.scorer.encode_studies(inputs)] if self.scorer else [None] * len(exams)
        diseases = classifier.labels.diseases
        found = [[*compress(diseases, row)] for row in (decisions.margins > 0).tolist()]
        columns = (
            beams,
            decisions.probabilities.cpu(),
            found,
            [[one for one in study if one not in classifier.not_assessed] for study in found],
            [[*compress(diseases, row)] for row in decisions.ruled_out.tolist()],
            encoded.focus(decisions.probabilities).cpu(),
            encoded.pooled.float().cpu(),
            vectors,
        )
        return [DraftedStudy(*study) for study in zip(*columns, strict=True)]
