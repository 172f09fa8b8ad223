"""A draft report with all that is known of how far to trust it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from radscribe.api.attention import AttentionMaps, save_panels
from radscribe.api.images import File, InputImage

_DECIMALS = 4


@dataclass(frozen=True)
class Draft:
    """A field is None where the model or the image cannot tell."""

    image: str
    """The file that was read as the frontal view, or the kind of object, such as `<array>`."""
    report: str
    findings: dict[str, float]
    """The diseases that the report names, each with the classifier's probability."""
    probabilities: dict[str, float]
    """The classifier's probability of every disease."""
    medclip_score: float
    _maps: AttentionMaps = field(repr=False, compare=False)
    warnings: list[str] | None = None
    """Why the image may not be an upright frontal chest film. Empty for an ordinary one."""
    confidence: float | None = None
    """The chance that the report's findings are all right, with none missed."""
    not_assessed: dict[str, str] | None = None
    """The findings that the model has not learned, each with the reason."""
    impression: str | None = None
    study_uid: str | None = None
    accession: str | None = None
    model_id: str | None = None
    """A hash of the model folder's contents."""
    ruled_out: list[str] = field(default_factory=list)
    """The findings that are below their second threshold, which is set for high sensitivity."""
    not_ruled_out: list[str] = field(default_factory=list)
    """The findings that are neither stated nor ruled out."""
    reason: str | None = None
    """Why there is no report."""
    synthetic: bool = False
    """Whether the model was trained on phantoms."""
    _views: tuple[InputImage, ...] = field(default=(), repr=False, compare=False)
    _unread: tuple[InputImage, ...] = field(default=(), repr=False, compare=False)

    def save_attention(self, path: File) -> None:
        """Save a picture of where the model looked, per sentence if its generator works so."""
        frontal = self._views[0] if self._views else InputImage(self.image)
        save_panels(Path(path), frontal, self._maps)

    def save_dicom_sr(self, folder: File) -> Path:
        """Save the draft as a DICOM structured report of its study, and return the file's path."""
        from radscribe.api.extras import require

        require("dicom-sr")
        from radscribe.api.dicom_sr import save_report

        return save_report(self, self._views, self._unread, Path(folder))


def json_row(draft: Draft) -> dict[str, Any]:
    """What `draft --json` prints and the HTTP service returns."""
    return {
        "image": draft.image,
        "report": draft.report,
        "findings": {name: round(chance, _DECIMALS) for name, chance in draft.findings.items()},
        "medclip_score": round(draft.medclip_score, _DECIMALS),
        "impression": draft.impression,
        "warnings": draft.warnings,
        "confidence": None if draft.confidence is None else round(draft.confidence, _DECIMALS),
        "not_assessed": draft.not_assessed,
        "study_uid": draft.study_uid,
        "accession": draft.accession,
        "model_id": draft.model_id,
    }
