"""Drafts and scores for a user's own images, from a model folder alone."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from radscribe.core import manifest
from radscribe.core.errors import InputError
from radscribe.data.images import pixels
from radscribe.data.images.attributes import FRONTAL, LATERAL, MAX_AGE, UNKNOWN, parse_sex
from radscribe.data.sources import reports
from radscribe.data.sources.entry import Entry
from radscribe.models.drafter import Drafter
from radscribe.models.encoder.inputs import on_device
from radscribe.models.ensemble.probes import Probes
from radscribe.models.generators.transformer import tokens_of
from radscribe.models.scorer.medclip import MedClip
from radscribe.text import tokenization
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import SentenceReader

File = str | os.PathLike[str]
_MAX_VIEWS = 2


@dataclass(frozen=True)
class Draft:
    image: str
    """The file that was read as the frontal view."""
    report: str
    findings: dict[str, float]
    """The diseases that the report names, each with the classifier's probability."""
    probabilities: dict[str, float]
    """The classifier's probability of every disease."""
    medclip_score: float
    _maps: list[tuple[str, NDArray[np.float32]]] = field(repr=False, compare=False)

    def save_attention(self, path: File) -> None:
        """Save a picture of where the model looked: per sentence, if its generator works so."""
        from radscribe.api.attention import save_panels

        save_panels(Path(path), Path(self.image), self._maps)


class Model:
    """Made by `load_model`."""

    def __init__(self, folder: Path) -> None:
        description = manifest.read_description(folder / "model.json")
        if "provenance" not in description:
            raise InputError(
                f"{folder} holds one round's model without its scorer: use models/best"
            )
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._labeler = Labeler(folder / "phrases")
        self._drafter = Drafter.load(folder, self._labeler, description).to(self._device)
        self._scorer = MedClip.load(folder / "scorer").to(self._device)
        self._probes = None
        if self._drafter.ensemble is not None and self._drafter.ensemble.has_probes:
            self._probes = Probes.load(folder / "probes").to(self._device)
        decoding = self._drafter.decoding
        self._reader = SentenceReader(
            self._labeler, decoding.drop_history, decoding.findings_first, decoding.deidentify
        )
        self._section: str = description["provenance"]["report_section"]
        self.synthetic: bool = description["provenance"]["synthetic"]
        """Whether it was trained on phantoms."""

    def draft(
        self,
        images: File | Sequence[File],
        *,
        indication: str | None = None,
        age: float | None = None,
        sex: str | None = None,
    ) -> Draft:
        """A report for one image, or for the views of one study with the frontal one first."""
        if age is not None and not 0 <= age <= MAX_AGE:
            raise InputError(f"age: {age} is not between 0 and {MAX_AGE} years")
        if sex is not None and parse_sex(sex) is None:
            raise InputError(f"sex: {sex!r} is neither F nor M")
        path, frontal, inputs = self._read(images)
        study = (
            {"age": frontal.age, "sex": frontal.sex} if self._drafter.decoding.use_clinical else {}
        )
        given = {"indication": indication, "age": age, "sex": sex and parse_sex(sex)}
        study |= {key: value for key, value in given.items() if value is not None}
        inputs["clinical"] = torch.from_numpy(self._drafter.clinical.of(study))[None].to(
            self._device
        )

        if self._probes is not None:
            inputs["probe_scores"] = self._probes(inputs["images"], inputs["clinical"])
        drafted = self._drafter.draft(inputs)[0]
        best, diseases = drafted.beams[0], self._drafter.encoder.config.labels.diseases
        probabilities = dict(zip(diseases, drafted.probabilities.tolist(), strict=False))
        named = self._labeler.label(best.report).found
        maps = [("", drafted.focus.numpy())]
        if best.sentence_maps is not None:
            grids = best.sentence_maps[:, : drafted.focus.numel()].unflatten(1, drafted.focus.shape)
            maps = list(zip(tokenization.sentences(best.report), grids.numpy(), strict=False))
        return Draft(
            str(path),
            best.report,
            {disease: p for disease, p in probabilities.items() if disease in named},
            probabilities,
            self._score(inputs, best.report),
            maps,
        )

    def score(self, images: File | Sequence[File], report: str) -> float:
        """The MedCLIPScore of a report for an image, or for the views of one study."""
        entry = reports.add_own_text(Entry("", ""), {"report": report})
        if not (report := reports.target(entry, self._section)):
            raise InputError(entry.fault or f"the report is empty, or lacks its {self._section}")
        # The scorer learned from reports in the form that the generator is taught to write.
        return self._score(
            self._read(images)[2], tokenization.readable(tokens_of(self._reader.target(report)))
        )

    @torch.no_grad()
    def _score(self, inputs: dict[str, Tensor], report: str) -> float:
        pair = self._scorer.encode_studies(inputs), self._scorer.encode_reports([report])
        return self._scorer.judge(*pair)["medclip_score"][0]

    def _read(
        self, images: File | Sequence[File]
    ) -> tuple[Path, pixels.Radiograph, dict[str, Tensor]]:
        paths = [Path(images)] if isinstance(images, str | os.PathLike) else list(map(Path, images))
        if not paths:
            raise InputError("no image was given")
        size = self._drafter.decoding.stored_size or self._drafter.encoder.config.image_size
        order = (FRONTAL, UNKNOWN, LATERAL)
        views = sorted(
            ((p, pixels.load(p, size)) for p in paths), key=lambda v: order.index(v[1].view)
        )
        path, frontal = views[0]
        if frontal.view == LATERAL:
            raise InputError(f"{path}: a lateral view, and a draft needs a frontal one")
        used = views[: _MAX_VIEWS if self._drafter.decoding.several_views else 1]
        if left_out := [str(one) for one, _ in views[len(used) :]]:
            reads = "one view" if len(used) == 1 else f"{len(used)} views"
            warnings.warn(
                f"this model reads {reads}; left out: {', '.join(left_out)}", stacklevel=3
            )
        inputs = {
            "images": torch.from_numpy(np.stack([view.pixels for _, view in used])),
            "present": torch.ones(1, len(used), dtype=torch.bool),
        }
        return path, frontal, on_device(inputs, self._device)


def load_model(folder: File) -> Model:
    """Open a model folder such as `models/best`. Nothing is downloaded."""
    model = Model(Path(folder))
    if model.synthetic:
        warnings.warn(
            f"{folder} was trained on synthetic phantoms: its drafts of real images mean nothing",
            stacklevel=2,
        )
    return model
