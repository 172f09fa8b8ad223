"""Trains MedCLIP on the reports inside the budget, and fits its scale on validation."""

import warnings
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from radscribe.core.arrays import concatenate
from radscribe.core.params.profile import ScorerParams
from radscribe.core.schemas import Row
from radscribe.models.encoder.inputs import Rngs
from radscribe.models.scorer.inputs import ScorerImages
from radscribe.models.scorer.medclip import MedClip
from radscribe.models.scorer.objective import ScorerObjective
from radscribe.text import tokenization
from radscribe.text.targets.findings import SIDES, LabelSet
from radscribe.text.targets.labels import from_sentences
from radscribe.text.targets.recombination import Recombiner
from radscribe.text.targets.sentences import Sentence, SentenceReader
from radscribe.training.device import Runtime
from radscribe.training.loop import Batch, TrainingData, batch_indices, fit
from radscribe.training.shards import run_in_shards

REFERENCE_TAU, KEPT_SHARE = 0.75, 0.7
"""A fitted `w` lets this share of validation's true pairs reach this tau."""
_LOWEST_COSINE = 0.01
_SIDE_WEIGHT = 0.5
_SHARD, _MAX_JUDGED = 512, 2000


def embed_pool(
    path: Path, images: ScorerImages, pool: list[Row], runtime: Runtime, scratch: Path
) -> None:
    """Every round scores the same images, so they are encoded once, in the pool's order."""

    def write(shard: slice, part: Path) -> None:
        np.save(part, images.encode(pool[shard]).cpu().numpy())

    images.prepare(pool)
    parts = run_in_shards(
        write, len(pool), _SHARD, scratch / "pool.npy", runtime, "Embedding the pool"
    )
    if runtime.is_main_process:
        concatenate(parts, path)


def fit_w(true_cosines: Tensor) -> float:
    return REFERENCE_TAU / max(float(true_cosines.quantile(1 - KEPT_SHARE)), _LOWEST_COSINE)


@dataclass(frozen=True)
class ScorerTraining:
    scorer: MedClip
    train: list[Row]
    validation: list[Row]
    images: ScorerImages
    reader: SentenceReader
    runtime: Runtime

    def run(self, params: ScorerParams, seed: int, scratch: Path) -> dict[str, float]:
        """Train the scorer and set its `w`; returns how it does on validation."""
        labels = LabelSet.of(self.reader.labeler, patterns=False)
        vectors = [from_sentences(self.reader.target(s["report"]), labels)[0] for s in self.train]
        self.images.fit_probe(self.train, torch.from_numpy(np.stack(vectors)), len(labels.diseases))
        self.images.prepare(self.validation[:_MAX_JUDGED])
        self._tune(params, seed, scratch)
        cosines, auc = self._validate()
        self.scorer.w = params.w or fit_w(cosines)
        kept = (self.scorer.w * cosines >= REFERENCE_TAU).double().mean()
        return {
            "w": round(self.scorer.w, 4),
            "auc": round(auc, 4),
            "kept_share": round(float(kept), 4),
        }

    def _tune(self, params: ScorerParams, seed: int, scratch: Path) -> None:
        clip, schedule = self.scorer.clip, params.training
        if params.tuned_groups and not self.scorer.probe_tower:
            # open_clip imports a helper from timm by an old name, which is nothing a user can mend.
            with warnings.catch_warnings(action="ignore", category=FutureWarning):
                clip.lock_image_tower(unlocked_groups=params.tuned_groups)
        recombiner = Recombiner((self.reader.target(s["report"]) for s in self.train), self.reader)

        def collate(studies: Sequence[Row], rngs: Rngs) -> Batch:
            reports = [self.reader.target(study["report"]) for study in studies]
            reports += [recombiner.draw(rng) for rng in rngs for _ in range(schedule.recombined)]
            return self.images.inputs(studies, rngs) | self._text_inputs(reports)

        pretrained = clip if params.checkpoint else getattr(clip.visual, "trunk", clip.visual)
        count, size = len(self.train), schedule.batch_size
        fit(
            ScorerObjective(self.scorer),
            TrainingData(
                schedule.steps(count),
                lambda step: [self.train[i] for i in batch_indices(count, step, size, seed)],
                collate,
            ),
            schedule,
            pretrained=pretrained.parameters(),
            validate=lambda: None if self.validation == self.train else self._validate()[1],
            seed=seed,
            runtime=self.runtime,
            scratch=scratch,
            name="scorer",
        )

    def _text_inputs(self, reports: list[list[Sentence]]) -> Batch:
        labels = LabelSet.of(self.reader.labeler, patterns=False)
        findings = []
        for report in reports:
            vector, attributes = from_sentences(report, labels)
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

    def _validate(self) -> tuple[Tensor, float]:
        """The cosines of the true pairs, and their AUC against pairs with a different report."""
        from sklearn.metrics import roc_auc_score

        studies = self.validation[:_MAX_JUDGED]
        reports = [
            tokenization.readable(
                token for one in self.reader.target(study["report"]) for token in one.tokens
            )
            for study in studies
        ]
        images = self.images.encode(studies)
        cosines = (images @ self.scorer.encode_reports(reports).T).cpu()
        texts = np.unique(reports, return_inverse=True)[1]
        true, wrong = cosines.diagonal(), cosines[torch.from_numpy(texts[:, None] != texts)]
        if not len(wrong):
            return true, 0.5
        is_true = np.arange(len(true) + len(wrong)) < len(true)
        return true, float(roc_auc_score(is_true, torch.cat([true, wrong])))
