"""A draft report with all that is known of how far to trust it."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from radscribe.api.attention import AttentionMaps, save_panels
from radscribe.api.extras import require
from radscribe.api.images import File, InputImage
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write
from radscribe.text.wording import DraftSentence

SYNTHETIC = "The model was trained on synthetic phantoms: its drafts of real images mean nothing."
_DECIMALS = 4


@dataclass(frozen=True)
class Draft:
    """A field is None where the model or the image cannot tell."""

    image: str
    """The file that was read as the frontal view, or the kind of object, such as `<array>`."""
    report: str | None = None
    """None for an image or a patient that the model should not read; see `reason`."""
    findings: dict[str, float] = field(default_factory=dict)
    """The diseases that the report names, each with the classifier's probability."""
    medclip_score: float | None = None
    impression: str | None = None
    warnings: list[str] | None = None
    """What is unusual about the image. Empty for an ordinary film."""
    confidence: float | None = None
    """The chance that the report's findings are all right, with none missed."""
    not_assessed: dict[str, str] | None = None
    """The findings that the model has not learned, each with the reason."""
    study_uid: str | None = None
    accession: str | None = None
    model_id: str | None = None
    """A hash of the model folder's contents."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """The classifier's probability of every disease."""
    ruled_out: list[str] = field(default_factory=list)
    """The findings that are below their second threshold, which is set for high sensitivity."""
    not_ruled_out: list[str] = field(default_factory=list)
    """The findings that are neither stated nor ruled out."""
    reason: str | None = None
    """Why there is no report."""
    synthetic: bool = False
    """Whether the model was trained on phantoms."""
    sentences: list[DraftSentence] = field(default_factory=list)
    """Those of `report` and `impression`, each with its section and its basis."""
    check: dict[str, float] = field(default_factory=dict)
    """The findings that are too weak for the text, likeliest first, with their probabilities."""
    priority: float | None = None
    """The chance of an acute finding. It orders a reading list, and never clears a film."""
    read: dict[str, bool] = field(default_factory=dict)
    """Each input that was given, and whether the findings rest on it."""
    _maps: AttentionMaps = field(default_factory=list, repr=False, compare=False)
    _views: tuple[InputImage, ...] = field(default=(), repr=False, compare=False)
    _unread: tuple[InputImage, ...] = field(default=(), repr=False, compare=False)

    def save_attention(self, path: File) -> None:
        """Save a picture of where the model looked, per sentence if its generator works so."""
        if self.report is None:
            raise InputError(f"{self.image}: an image that got no report has no attention map")
        save_panels(Path(path), self._views[0], self._maps)

    def save_dicom_sr(self, folder: File) -> Path:
        """Save the draft as a DICOM structured report of its study, and return the file's path."""
        content = structured_report(self)
        path = Path(folder) / f"{self._views[0].study_uid}.sr.dcm"
        with atomic_write(path) as partial:
            partial.write_bytes(content)
        return path


def json_row(draft: Draft) -> dict[str, Any]:
    """What `draft --json` prints and the HTTP service returns."""
    names = (one.name for one in fields(draft) if not one.name.startswith("_"))
    return {name: _rounded(getattr(draft, name)) for name in names}


def as_text(draft: Draft) -> str:
    lines = [draft.image]
    if draft.report is not None:
        findings = ", ".join(f"{name} ({p:.2f})" for name, p in draft.findings.items())
        lines.append(draft.report)
        if draft.impression:
            lines.append(f"Impression: {draft.impression}")
        lines += [f"Findings: {findings or 'none stated'}", *_open_findings(draft)]
        lines.append(f"Ruled out: {', '.join(draft.ruled_out) or 'none'}.")
        lines.append(f"MedCLIPScore: {draft.medclip_score:.2f}")
    lines += _cautions(draft)
    ids = {"Study UID": draft.study_uid, "Accession": draft.accession, "Model": draft.model_id}
    lines += [f"{label}: {value}" for label, value in ids.items() if value]
    return "\n  ".join(lines)


def structured_report(draft: Draft) -> bytes:
    """The content of a DICOM file."""
    require("dicom-sr")
    from radscribe.site import dicom_sr

    if not draft._views[0].study_uid:
        raise InputError(
            f"{draft.image}: a structured report needs a DICOM image with a StudyInstanceUID"
        )
    findings = [] if draft.report is None else [draft.report, *_open_findings(draft)]
    # Many readers stop at the impression, so the open findings stand there too.
    impressions = [draft.impression, *_open_findings(draft)] if draft.impression else []
    text = dicom_sr.ReportText(_cautions(draft), findings, impressions, draft.model_id)
    return dicom_sr.encode(text, draft._views, draft._unread)


def _cautions(draft: Draft) -> list[str]:
    """What a reader must know beside the report."""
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


def _open_findings(draft: Draft) -> list[str]:
    """The line that follows a report, so that its silence on a finding is not read as a denial."""
    return [f"Not ruled out: {', '.join(draft.not_ruled_out)}."] if draft.not_ruled_out else []


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [asdict(item) if isinstance(item, DraftSentence) else item for item in value]
    if isinstance(value, dict):
        return {name: _rounded(one) for name, one in value.items()}
    return round(value, _DECIMALS) if isinstance(value, float) else value
