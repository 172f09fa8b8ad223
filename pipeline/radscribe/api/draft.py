"""A draft report with all that is known of how far to trust it."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from radscribe.api.attention import AttentionMaps, save_panels
from radscribe.api.extras import require
from radscribe.api.images import File, InputImage
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write
from radscribe.models.inference import WordedDraft
from radscribe.text.wording import DraftSentence

SYNTHETIC = "The model was trained on synthetic phantoms: its drafts of real images mean nothing."
BRACKETS = "Sentences in brackets are a normal template, which the model does not vouch for."
NOTHING_STATED = "The model states no finding. That does not make the study normal."
SILENCE = (
    "The model is blind to whatever it has no label for, such as free air or a line's position."
)
_DECIMALS = 4


@dataclass(frozen=True)
class Draft(WordedDraft):
    """A field is None where the model or the image cannot tell."""

    image: str
    """The file that was read as the frontal view, or the kind of object, such as `<array>`."""
    reason: str | None = None
    """Why there is no report: the image or the patient is one that the model should not read."""
    read: dict[str, bool] = field(default_factory=dict)
    """Each input that was given, and whether the model read it."""
    warnings: list[str] | None = None
    """What is unusual about the study. Empty for an ordinary film."""
    medclip_score: float | None = None
    not_assessed: dict[str, str] | None = None
    """The findings that the model has not learned, each with the reason."""
    study_uid: str | None = None
    accession: str | None = None
    model_id: str | None = None
    """A hash of the model folder's contents."""
    synthetic: bool = False
    """Whether the model was trained on phantoms."""
    _maps: AttentionMaps = field(default_factory=list, repr=False, compare=False)
    _details: Any = field(default=None, repr=False, compare=False)
    """The logits of each finding's side and zone, from which `calibrate` measures them."""
    _views: tuple[InputImage, ...] = field(default=(), repr=False, compare=False)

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
    names = (key.name for key in fields(draft) if not key.name.startswith("_"))
    return {name: _rounded(getattr(draft, name)) for name in ("image", *names)}


def as_text(draft: Draft) -> str:
    """The report, and then a few lines about it. `model_notes` has those about the model."""
    lines = [draft.image]
    if draft.report is not None:
        lines.append(f"FINDINGS: {draft.report}")
        lines += [f"IMPRESSION: {draft.impression}", ""] if draft.impression else [""]
        if draft.findings:
            lines.append(f"Stated: {_with_probabilities(draft.findings)}.")
        if draft.check:
            lines.append(f"Check: {_with_probabilities(draft.check)}.")
        figures = {
            "Priority (chance of an acute finding)": draft.priority,
            "Chance that no finding is wrong or missed": draft.confidence,
            "MedCLIPScore": draft.medclip_score,
        }
        lines.append(" ".join(f"{name} {v:.2f}." for name, v in figures.items() if v is not None))
    lines += _cautions(draft)
    ids = {"Study UID": draft.study_uid, "Accession": draft.accession}
    lines += [f"{label}: {value}" for label, value in ids.items() if value]
    return "\n  ".join(lines) + "\n"


def model_notes(draft: Draft) -> list[str]:
    """What is the same for every draft of the model that wrote this one."""
    lines = [f"Model: {draft.model_id}"]
    if draft.warnings is None:
        lines.append("This model cannot check that the image is a frontal chest film.")
    if draft.not_assessed is None:
        lines.append("This model does not record which findings it has learned.")
    lines += [f"Not assessed: {name}: {why}." for name, why in (draft.not_assessed or {}).items()]
    return [*lines, SILENCE]


def structured_report(draft: Draft) -> bytes:
    """The content of a DICOM file. It gets filed, so it holds the model's own claims alone."""
    require("dicom-sr")
    from radscribe.site import dicom_sr

    if not draft._views[0].study_uid:
        raise InputError(
            f"{draft.image}: a structured report needs a DICOM image with a StudyInstanceUID"
        )
    # Many readers stop at the impression, so the probabilities stand there too.
    chances = [f"Probability: {_with_probabilities(draft.findings)}."] if draft.findings else []

    def claims(section: str) -> list[str]:
        texts = [s.text for s in draft.sentences if s.section == section and s.basis != "template"]
        return [" ".join(texts + chances)] if texts else []

    summary = _cautions(draft)
    if draft.report is not None:
        summary += [*([] if draft.findings else [NOTHING_STATED]), *model_notes(draft)]
    text = dicom_sr.ReportText(summary, claims("findings"), claims("impression"), draft.model_id)
    return dicom_sr.encode(text, draft._views)


def _cautions(draft: Draft) -> list[str]:
    """What a reader must know beside the report."""
    lines = [f"Warning: {text}" for text in [SYNTHETIC] * draft.synthetic + (draft.warnings or [])]
    if draft.report is None:
        return [f"No report: {draft.reason}", *lines]
    read = ", ".join(name for name, is_read in draft.read.items() if is_read)
    unread = ", ".join(name for name, is_read in draft.read.items() if not is_read)
    return [f"Read: {read}. Not read: {unread}." if unread else f"Read: {read}.", *lines]


def _with_probabilities(findings: dict[str, float]) -> str:
    return ", ".join(f"{name.lower()} {p:.2f}" for name, p in findings.items())


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [asdict(item) if isinstance(item, DraftSentence) else item for item in value]
    if isinstance(value, dict):
        return {name: _rounded(one) for name, one in value.items()}
    return round(value, _DECIMALS) if isinstance(value, float) else value
