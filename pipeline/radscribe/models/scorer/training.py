"""Trains MedCLIP on the budget's pairs and on unpaired films, and fits its scale on validation."""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from radscribe.core.arrays import RowFile
from radscribe.core.params.profile import ScorerParams
from radscribe.core.progress import track
from radscribe.models.calibration.auc import auc
from radscribe.models.classifier.fitting import Sample
from radscribe.models.classifier.frozen import FrozenBackbone, use_feature_cache
from radscribe.models.classifier.members import Member, predict
from radscribe.models.classifier.probes import Probes
from radscribe.models.encoder.examples import Example, is_cross_validated, labels_of
from radscribe.models.encoder.inputs import Exam, InputFormat, Rngs, stored_exams
from radscribe.models.pretraining.folder import Pretrained
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.objective import ScorerObjective
from radscribe.models.scorer.probe_tower import ProbeTower
from radscribe.models.scorer.unpaired import UnpairedReports
from radscribe.text import tokenization
from radscribe.text.targets.findings import SIDES, LabelSet
from radscribe.text.targets.labels import from_sentences
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import Sentence, SentenceReader
from radscribe.training.batches import resize
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, batch_indices, fit

REFERENCE_TAU, KEPT_SHARE = 0.75, 0.7
"""A fitted `w` lets this share of validation's true pairs reach this tau."""
_LOWEST_COSINE = 0.01
_SIDE_WEIGHT = 0.5
_MAX_JUDGED = 2000
_PAIRS_PER_FILM = 3
"""A tower that trains has one unpaired film in its batch for this many pairs."""


def fit_w(true_cosines: Tensor) -> float:
    return REFERENCE_TAU / max(float(true_cosines.quantile(1 - KEPT_SHARE)), _LOWEST_COSINE)


@dataclass(frozen=True)
class ScorerTraining:
    scorer: MedClip
    train: list[Example]
    validation: list[Example]
    store: RowFile
    inputs: InputFormat
    reader: SentenceReader
    runtime: Runtime
    _vectors: dict[str, Tensor] = field(default_factory=dict, init=False)
    """Where a probe tower puts each training study, from a fit without its patient."""

    @cached_property
    def labels(self) -> LabelSet:
        return LabelSet.of(self.reader.labeler, patterns=False)

    def fit_probe_tower(self, params: ScorerParams, start: Pretrained | None, cache: Path) -> None:
        """The site's pairs correct a probe that the `pretrain_on` films taught. It also reads the
        pretrained network's features, which the teacher's probe does not."""
        assert params.probe
        backbones, labels = [FrozenBackbone.pretrained(params.probe, "scorer.probe")], self.labels
        probes = Probes(backbones + ([start.backbone()] if start else []), len(labels.names))
        if start:
            start.start_probes(probes, labels)
        use_feature_cache(probes, cache)
        studies, truth = [one.study for one in self.train], labels_of(self.train)
        probes.cache_features(studies, self.store, self.runtime)
        held_out = probes.fit(studies, truth, len(labels.diseases), self.store, self.runtime, True)
        members: list[Member] = [probes]
        scores = [torch.stack([held_out[study["study_id"]] for study in studies])]
        if start:
            # The heads come first, so that the probe finds their network's features.
            members.insert(0, heads := start.heads(labels))
            use_feature_cache(heads, cache)
            exams = stored_exams(track(studies, "Running the pretrained heads"), self.store)
            scores.insert(0, predict(heads, exams, self.inputs, self.runtime).logits)
        tower = ProbeTower(members, len(labels.names), self.scorer.width).to(self.runtime.device)
        is_public = (
            start.knows(labels) if start else torch.zeros(len(labels.names), dtype=torch.bool)
        )
        vectors = tower.fit(torch.stack(scores), truth, is_public)
        self._vectors.update(zip((study["study_id"] for study in studies), vectors, strict=True))
        self.scorer.probe_tower = tower

    def tune(self, params: ScorerParams, films: Sample | None, seed: int, scratch: Path) -> None:
        """Each of the unpaired `films` is given sentences from the budget that have its labels."""
        clip, schedule = self.scorer.clip, params.training
        if params.tuned_groups and not self._vectors:
            # open_clip imports a helper from timm by an old name, which is nothing a user can mend.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                clip.lock_image_tower(unlocked_groups=params.tuned_groups)
        real = [one.report(self.reader) for one in self.train]
        # Stock sentences teach it the findings that the budget has no report of.
        stock = [[self.reader.stock(disease, None)] for disease in self.labels.diseases]
        recombiner = Recombiner(real + stock, self.reader)
        of_films = UnpairedReports(real, self.reader)
        unpaired = schedule.batch_size // (1 + _PAIRS_PER_FILM) if films else 0

        def draw(step: int) -> list[Example | int]:
            rows = batch_indices(len(self.train), step, schedule.batch_size - unpaired, seed)
            batch: list[Example | int] = [self.train[row] for row in rows]
            if films and unpaired:
                batch += batch_indices(len(films.studies), step, unpaired, seed).tolist()
            return batch

        def collate(batch: Sequence[Example | int], rngs: Rngs) -> Batch:
            reports = []
            for one, rng in zip(batch, rngs, strict=True):
                if isinstance(one, Example):
                    reports.append(one.report(self.reader))
                elif films:
                    reports.append(of_films.draw(self._findings(films, one), rng))
            reports += [recombiner.draw(rng) for rng in rngs for _ in range(schedule.recombined)]
            return self._image_inputs(batch, films, rngs) | self._text_inputs(reports)

        pretrained = clip if params.checkpoint else getattr(clip.visual, "trunk", clip.visual)
        is_held_out = not is_cross_validated(self.train, self.validation)
        fit(
            ScorerObjective(self.scorer, schedule.micro_batch_size),
            TrainingData(schedule.steps(len(self.train)), draw, collate),
            # Its loss needs the whole batch, so the objective splits the images itself.
            schedule.model_copy(update={"micro_batch_size": None}),
            pretrained=pretrained.parameters(),
            validate=lambda: self.validate()[1] if is_held_out else None,
            seed=seed,
            runtime=self.runtime,
            scratch=scratch,
            name="scorer",
        )

    def validate(self) -> tuple[Tensor, float]:
        """The cosines of the true pairs, and their AUC against pairs with a different report."""
        examples = self.validation[:_MAX_JUDGED]
        reports = [tokenization.readable(" ".join(one.sentences).split()) for one in examples]
        studies = [one.study for one in examples]
        if studies[0]["study_id"] in self._vectors:
            images = torch.stack([self._vectors[study["study_id"]] for study in studies])
        else:
            exams = stored_exams(studies, self.store)
            images = self.scorer.eval().encode_exams(exams, self.inputs, self.runtime)
        cosines = images.cpu() @ self.scorer.encode_reports(reports).cpu().T
        texts = np.unique(reports, return_inverse=True)[1]
        true, wrong = cosines.diagonal(), cosines[torch.from_numpy(texts[:, None] != texts)]
        is_true = torch.arange(len(true) + len(wrong)) < len(true)
        separation = auc(torch.cat([true, wrong]), is_true.long())
        return true, 0.5 if separation is None else separation

    def _findings(self, films: Sample, row: int) -> dict[str, str | None]:
        """A film's diseases, each with the side of its box."""
        sides = films.attributes[row, :, 1].tolist()
        diseases = zip(self.labels.diseases, films.labels[row].tolist(), sides, strict=False)
        return {disease: SIDES[side] for disease, label, side in diseases if label == 1}

    def _image_inputs(
        self, batch: Sequence[Example | int], films: Sample | None, rngs: Rngs
    ) -> Batch:
        studies = [one.study for one in batch if isinstance(one, Example)]
        if self._vectors:
            return {"image_vectors": torch.stack([self._vectors[s["study_id"]] for s in studies])}
        exams, size = [*stored_exams(studies, self.store)], self.store.shape[1]
        if films and (rows := [one for one in batch if isinstance(one, int)]):
            pixels = resize(torch.from_numpy(films.store.take(rows)), size).numpy()
            exams += [Exam([image], ["frontal"], {}) for image in pixels]
        return self.inputs.training(exams, rngs, size)

    def _text_inputs(self, reports: list[list[Sentence]]) -> Batch:
        findings = []
        for report in reports:
            vector, attributes = from_sentences(report, self.labels)
            sides = np.eye(len(SIDES), dtype=np.float32)[attributes[:, 1], 1:]
            findings.append(np.concatenate([vector, _SIDE_WEIGHT * sides.ravel()]))
        texts = [
            tokenization.readable(token for one in report for token in one.tokens)
            for report in reports
        ]
        return {
            "ids": self.scorer.tokenize(texts),
            "findings": torch.from_numpy(np.stack(findings)),
            "texts": torch.tensor([zlib.crc32(one.encode()) for one in texts]),
        }
