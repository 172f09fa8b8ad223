"""A draft report with all that is known of how far to trust it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from radscribe.api.attention import AttentionMaps, save_panels
from radscribe.api.extras import require
from radscribe.api.images import File, InputImage
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write

if TYPE_CHECKING:
    from radscribe.api.dicom_sr import EncodedReport

SYNTHETIC = "The model was trained on synthetic phantoms: its drafts of real images mean nothing."
_DECIMALS = 4


@dataclass(frozen=True)
class Draft:
    """A field is None where the model or the image cannot tell."""

    image: str
    """The file that was read as the frontal view, or the kind of object, such as `<array>`."""
    report: str | None
    """None for an image or a patient that the model should not read; see `reason`."""
    findings: dict[str, float]
    """The diseases that the report names, each with the classifier's probability."""
    probabilities: dict[str, float]
    """The classifier's probability of every disease."""
    medclip_score: float | None
    _maps: AttentionMaps = field(default_factory=list, repr=False, compare=False)
    warnings: list[str] | None = None
    """What is unusual about the image. Empty for an ordinary film."""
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
        if self.report is None:
            raise InputError(f"{self.image}: an image that got no report has no attention map")
        frontal = self._views[0] if self._views else InputImage(self.image)
        save_panels(Path(path), frontal, self._maps)

    def save_dicom_sr(self, folder: File) -> Path:
        """Save the draft as a DICOM structured report of its study, and return the file's path."""
        encoded = structured_report(self)
        path = Path(folder) / f"{encoded.study_uid}.sr.dcm"
        with atomic_write(path) as partial:
            partial.write_bytes(encoded.content)
        return path


def json_row(draft: Draft) -> dict[str, Any]:
    """What `draft --json` prints and the HTTP service returns."""
    return {
        "image": draft.image,
        "report": draft.report,
        "findings": {name: _rounded(chance) for name, chance in draft.findings.items()},
        "medclip_score": _rounded(draft.medclip_score),
        "impression": draft.impression,
        "warnings": draft.warnings,
        "confidence": _rounded(draft.confidence),
        "not_assessed": draft.not_assessed,
        "study_uid": draft.study_uid,
        "accession": draft.accession,
        "model_id": draft.model_id,
        "probabilities": {name: _rounded(chance) for name, chance in draft.probabilities.items()},
        "ruled_out": draft.ruled_out,
        "not_ruled_out": draft.not_ruled_out,
        "reason": draft.reason,
        "synthetic": draft.synthetic,
    }


def cautions(draft: Draft) -> list[str]:
    """What a reader must know beside the report, for the text output and the structured report."""
    lines = [f"Warning: {one}" for one in [SYNTHETIC] * draft.synthetic + (draft.warnings or [])]
    if draft.report is None:
        return [f"No report: {draft.reason}", *lines]
    if draft.warnings is None:
        lines.append("This model cannot check that the image is a frontal chest film.")
    if draft.confidence is not None:
        lines.append(f"Confidence: {draft.confidence:.2f} that all findings are right.")
    if draft.not_assessed is None:
        return [*lines, "This model does not record which findings it has learned."]
    return lines + [f"Not assessed: {name}: {why}." for name, why in draft.not_assessed.items()]


def open_findings(draft: Draft) -> list[str]:
    """The line that follows a report, so that its silence on a finding is not read as a denial."""
    return [f"Not ruled out: {', '.join(draft.not_ruled_out)}."] if draft.not_ruled_out else []


def structured_report(draft: Draft) -> "EncodedReport":
    require("dicom-sr")
    from radscribe.api import dicom_sr

    if not (draft._views and draft._views[0].study_uid):
        raise InputError(
            f"{draft.image}: a structured report needs a DICOM image with a StudyInstanceUID"
        )
    text = dicom_sr.ReportText(cautions(draft), [], [], draft.model_id)
    if draft.report is not None:
        text.findings = [draft.report, *open_findings(draft)]
        # Many readers stop at the impression, so the open findings stand there too.
        text.impressions = [draft.impression, *open_findings(draft)] if draft.impression else []
    return dicom_sr.encode(text, draft._views, draft._unread)


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(value, _DECIMALS)
