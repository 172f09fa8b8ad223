"""A draft report with all that is known of how far to trust it."""

from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import jinja2

from radscribe.api.attention import AttentionMaps, save_panels
from radscribe.api.extras import require
from radscribe.api.images import File, InputImage
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write
from radscribe.models.inference import WordedDraft
from radscribe.text.wording import DraftSentence

_PROSE = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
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


def prose(macro: str, draft: Draft, *arguments: object) -> list[str]:
    """The lines that a macro of `draft.jinja` writes about the draft."""
    text: str = getattr(_PROSE.get_template("draft.jinja").module, macro)(draft, *arguments)
    return text.split("\n")[:-1]


def structured_report(draft: Draft) -> bytes:
    """The content of a DICOM file."""
    require("dicom-sr")
    from radscribe.site import dicom_sr

    return dicom_sr.encode(draft)


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [asdict(item) if isinstance(item, DraftSentence) else item for item in value]
    if isinstance(value, dict):
        return {name: _rounded(item) for name, item in value.items()}
    return round(value, _DECIMALS) if isinstance(value, float) else value
