"""Drafts and scores for a user's own images, from a model folder alone."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from radscribe.api import clinical
from radscribe.api.attention import AttentionMaps
from radscribe.api.draft import Draft
from radscribe.api.images import RAW_DATA, File
from radscribe.api.studies import Study, StudyLike, read_study
from radscribe.core import manifest
from radscribe.core.errors import InputError
from radscribe.data.images.attributes import FRONTAL
from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry
from radscribe.models.drafter import DraftedStudy, Drafter
from radscribe.models.ensemble.probes import Probes
from radscribe.models.generators.transformer import tokens_of
from radscribe.models.input_check import InputCheck
from radscribe.models.scorer.medclip import MedClip
from radscribe.text import tokenization, wording
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader
from radscribe.training.batches import on_device

BATCH_SIZE = 16
_Features = dict[str, Any]


class Model:
    """Made by `load_model`. One thread at a time may use it."""

    def __init__(self, folder: Path, device: str | None = None) -> None:
        description = manifest.read_description(folder / "model.json")
        if "provenance" not in description:
            raise InputError(
                f"{folder} holds one round's model without its scorer: use models/best"
            )
        self._device = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        self._labeler = Labeler(folder / "phrases")
        graphs = folder / "graphs" if self._device.type == "cpu" else None
        drafter = Drafter.load(folder, self._labeler, description, graphs)
        self._drafter = drafter.to(self._device)
        self._scorer = MedClip.load(folder / "scorer", graphs).to(self._device)
        self._probes = None
        if drafter.ensemble is not None and drafter.ensemble.has_probes:
            self._probes = Probes.load(folder / "probes", graphs).to(self._device)
        self._input_check = None
        if (folder / "input_check").is_dir():
            self._input_check = InputCheck.load(folder / "input_check")
        decoding, provenance = drafter.decoding, description["provenance"]
        self._reader = SentenceReader(
            self._labeler, decoding.drop_history, decoding.findings_first, decoding.deidentify
        )
        self._section: str = provenance["report_section"]
        self._trained_features = provenance.get("clinical_features", clinical.FEATURES)
        self._network_views = 2 if decoding.several_views else 1
        probes_read_lateral = self._probes and any(b.config.lateral for b in self._probes.backbones)
        self._max_views = 2 if probes_read_lateral else self._network_views
        reliability = drafter.reliability.get(drafter.variant)
        self._not_assessed = reliability.not_assessed if reliability else None

        self.synthetic: bool = provenance["synthetic"]
        """Whether it was trained on phantoms."""
        self.image_size: int = decoding.stored_size or drafter.encoder.config.image_size
        """The side, in pixels, to which it scales every image."""
        # model.json holds the checksum of every other file that drafting reads.
        self.model_id: str = manifest.checksum(folder / "model.json")[:16]
        """A hash of the model folder's contents."""

    def draft(
        self,
        images: StudyLike,
        *,
        indication: str | None = None,
        age: float | None = None,
        sex: str | None = None,
        strict: bool = False,
    ) -> Draft:
        """A report for one image, or for the views of one study with the frontal one first.

        An image is a path, the bytes of a file, an array, a Pillow image or a pydicom `Dataset`.
        With `strict`, the report makes no claim about a finding that the model has not learned.
        """
        return self.draft_batch([images], indication=indication, age=age, sex=sex, strict=strict)[0]

    def draft_batch(
        self,
        studies: Iterable[StudyLike],
        *,
        indication: str | Sequence[str | None] | None = None,
        age: float | Sequence[float | None] | None = None,
        sex: str | Sequence[str | None] | None = None,
        strict: bool = False,
        on_error: Callable[[InputError], object] | None = None,
    ) -> list[Draft]:
        """What `draft` gives for each study, with several studies in each pass of the networks.

        A clinical feature is one value for all the studies, or a list with a value for each. A
        study that cannot be read raises `InputError`, or is skipped once `on_error` has had it.
        """
        if isinstance(studies, str | bytes | os.PathLike):
            raise InputError("draft_batch takes a list of studies; for one image, call draft")
        if strict and self._not_assessed is None:
            raise InputError(
                "strict: this model folder does not record which findings the model has learned. "
                "Train it again with this version of radscribe"
            )
        studies = list(studies)
        given = [
            clinical.usable(features, self._drafter, self._trained_features)
            for features in clinical.per_study(len(studies), indication, age, sex)
        ]
        drafts = []
        for start in range(0, len(studies), BATCH_SIZE):
            batch = []
            for index in range(start, min(start + BATCH_SIZE, len(studies))):
                try:
                    batch.append((self._read(studies[index], self._max_views), given[index]))
                except InputError as error:
                    if on_error is None:
                        raise
                    on_error(error)
            drafts += self._draft_together(batch, strict) if batch else []
        return drafts

    def score(self, images: StudyLike, report: str) -> float:
        """The MedCLIPScore of a report for an image, or for the views of one study."""
        entry = reports.add_own_text(Entry("", ""), {"report": report})
        if not (report := reports.target(entry, self._section)):
            raise InputError(entry.fault or f"the report is empty, or lacks its {self._section}")
        study = self._read(images, self._network_views)
        if unusable := [fault for fault in study.faults if fault != RAW_DATA]:
            raise InputError(f"{study.views[0].name}: {unusable[0]}")
        if study.faults:
            warnings.warn(f"{study.views[0].name}: {RAW_DATA}", stacklevel=2)
        # The scorer learned from reports in the form that the generator is taught to write.
        report = tokenization.readable(tokens_of(self._reader.target(report)))
        return self._scores(self._image_inputs([study]), [report])[0]

    def _read(self, images: StudyLike, max_views: int) -> Study:
        study = read_study(images, self.image_size, max_views, self._input_check)
        if study.unread:
            # Naming DICOM files here would repeat the warning for every study of an export.
            named = ", ".join(one.name for one in study.unread if not one.study_uid)
            reads = "one view" if max_views == 1 else f"{max_views} views"
            left_out = named or "the other images of each study"
            warnings.warn(f"this model reads {reads}; left out: {left_out}", stacklevel=3)
        return study

    @torch.no_grad()
    def _draft_together(self, batch: list[tuple[Study, _Features]], strict: bool) -> list[Draft]:
        studies = [study for study, _ in batch]
        images = self._image_inputs(studies)
        reads_header = self._drafter.decoding.use_clinical
        features = [self._with_header(*one) if reads_header else one[1] for one in batch]
        inputs = images | {"clinical": self._clinical_vectors(features)}
        if self._probes is not None:
            scores = [self._probe_scores(self._probes, *one) for one in batch]
            inputs["probe_scores"] = torch.cat(scores)
        drafted = self._drafter.draft(inputs)
        texts = [one.beams[0].report for one in drafted]
        if strict and self._not_assessed:
            texts = [
                wording.strict_report(
                    text, set(one.findings) - {*self._not_assessed}, (), self._reader
                )
                for text, one in zip(texts, drafted, strict=True)
            ]
        # The scorer gets the images alone, since it would take the probes' scores for its own.
        columns = studies, drafted, texts, self._scores(images, texts), self._warnings(studies)
        return [self._assemble(*row) for row in zip(*columns, strict=True)]

    def _image_inputs(self, studies: list[Study]) -> dict[str, Tensor]:
        views = [study.pixels[: self._network_views] for study in studies]
        counts = torch.tensor([len(study) for study in views])
        inputs = {
            "images": torch.from_numpy(np.stack([view for study in views for view in study])),
            "present": torch.arange(int(counts.max())) < counts[:, None],
        }
        return on_device(inputs, self._device)

    def _with_header(self, study: Study, given: _Features) -> _Features:
        header = study.views[0].header
        known = {"age": header.age, "sex": header.sex} if header else {}
        return {name: known[name] for name in known if name in self._trained_features} | given

    def _clinical_vectors(self, features: list[_Features]) -> Tensor:
        vectors = np.stack([self._drafter.clinical.of(one) for one in features])
        return torch.from_numpy(vectors).to(self._device)

    def _probe_scores(self, probes: Probes, study: Study, given: _Features) -> Tensor:
        """The probes can read a lateral view and clinical features even if the network cannot."""
        has_lateral = len(study.views) > 1 and study.views[1].view != FRONTAL
        pixels = torch.from_numpy(np.stack(study.pixels[: 1 + has_lateral])).to(self._device)
        # A frontal image alone is drafted as the test split was, without its header's age and sex.
        features = self._with_header(study, given) if has_lateral or given else {}
        scores: Tensor = probes(pixels, self._clinical_vectors([features]))
        return scores

    @torch.no_grad()
    def _scores(self, images: dict[str, Tensor], texts: list[str]) -> list[float]:
        vectors = self._scorer.encode_studies(images), self._scorer.encode_reports(texts)
        return self._scorer.judge(*vectors)["medclip_score"]

    def _warnings(self, studies: list[Study]) -> list[list[str] | None]:
        if self._input_check is None:  # An empty list would claim that the image was checked.
            return [study.faults or None for study in studies]
        checked = self._input_check.warnings(np.stack([study.pixels[0] for study in studies]))
        return [
            list(dict.fromkeys(study.faults + found))
            for study, found in zip(studies, checked, strict=True)
        ]

    def _assemble(
        self,
        study: Study,
        drafted: DraftedStudy,
        report: str,
        score: float,
        input_warnings: list[str] | None,
    ) -> Draft:
        drafter, frontal = self._drafter, study.views[0]
        diseases = drafter.encoder.config.labels.diseases
        probabilities = dict(zip(diseases, drafted.probabilities.tolist(), strict=False))
        named = self._labeler.label(report).found
        as_returned = replace(drafted, beams=[replace(drafted.beams[0], report=report)])
        has_impression = drafter.decoding.has_impression
        headers = [one.header for one in (*study.views, *study.unread) if one.header]
        return Draft(
            image=frontal.name,
            report=report,
            findings={disease: p for disease, p in probabilities.items() if disease in named},
            probabilities=probabilities,
            medclip_score=score,
            warnings=input_warnings,
            confidence=drafter.confidence(as_returned),
            not_assessed=None if self._not_assessed is None else dict(self._not_assessed),
            impression=wording.impression(report, (), self._labeler) if has_impression else None,
            study_uid=next((one.study_uid for one in headers if one.study_uid), None),
            accession=next((one.accession for one in headers if one.accession), None),
            model_id=self.model_id,
            _maps=_attention_maps(drafted, report),
            _views=tuple(study.views),
            _unread=tuple(study.unread),
        )


def _attention_maps(drafted: DraftedStudy, report: str) -> AttentionMaps:
    """A map for each generated sentence that `report` kept, or else one for the whole draft."""
    best, focus, maps = drafted.beams[0], drafted.focus, []
    if best.sentence_maps is not None:
        grids = best.sentence_maps[:, : focus.numel()].unflatten(1, focus.shape).numpy()
        written, kept = tokenization.sentences(best.report), tokenization.sentences(report)
        maps = [(one, grid) for one, grid in zip(written, grids, strict=False) if one in kept]
    return maps or [("", focus.numpy())]


def load_model(folder: File) -> Model:
    """Open a model folder such as `models/best`. Nothing is downloaded."""
    model = Model(Path(folder))
    if model.synthetic:
        warnings.warn(
            f"{folder} was trained on synthetic phantoms: its drafts of real images mean nothing",
            stacklevel=2,
        )
    return model
