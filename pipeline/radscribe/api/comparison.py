"""Runs two model folders over the test patients of a workspace that neither has learned from."""

from functools import cache
from pathlib import Path
from typing import Any

from radscribe.api.model import Model, load_model
from radscribe.core import artifacts, manifest, schemas
from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.core.progress import track
from radscribe.core.schemas import Row
from radscribe.data.images import pixels
from radscribe.data.images.attributes import pseudonym
from radscribe.evaluation import training_record
from radscribe.evaluation.comparison import compare_drafts
from radscribe.evaluation.studies import ScoredStudy
from radscribe.evaluation.templating import sentences
from radscribe.evaluation.training_record import Record, digest
from radscribe.models.encoder.inputs import Exam
from radscribe.text.labeler import Labeler
from radscribe.text.targets.sentences import whole_report


class _Workspace:
    def __init__(self, root: Path) -> None:
        for needed in (artifacts.TEST, artifacts.INGESTED_STUDIES, artifacts.IMAGES):
            if not (root / needed).is_file():
                raise InputError(
                    f"{root / needed} is missing: compare needs a workspace after `dvc repro split`"
                )
        self.root, self.store = root, RowFile(root / artifacts.IMAGES)
        self.test = [
            study | {"patient_id": pseudonym(study["patient_id"])}
            for study in schemas.read(root / artifacts.TEST)
        ]
        self.patients_by_digest = cache(self._patients_by_digest)

    def frontal(self, study: Row, size: int) -> pixels.Pixels:
        """A model that was trained at another size than the store's needs the original file."""
        if size == self.store.shape[-1]:
            return self.store.row(study["image_rows"][0])
        return pixels.decode(self.root / study["image_path"], size).pixels

    def _patients_by_digest(self, size: int) -> dict[int, set[str]]:
        # The split drops a test patient's other studies, and a model may have learned from those.
        columns = ["patient_id", "image_path", "image_rows"]
        studies = schemas.read(self.root / artifacts.INGESTED_STUDIES, columns)
        patients: dict[int, set[str]] = {}
        for study in track(studies, "Looking for training patients"):
            image = digest(self.frontal(study, size))
            patients.setdefault(image, set()).add(pseudonym(study["patient_id"]))
        return patients


def compare_models(folder_a: Path, folder_b: Path, root: Path) -> dict[str, Any]:
    """What `radscribe compare --json` prints."""
    workspace, folders = _Workspace(root), {"a": folder_a, "b": folder_b}
    models = {name: load_model(folder) for name, folder in folders.items()}
    test_patients = {study["patient_id"] for study in workspace.test}
    labeler = Labeler(root / artifacts.PHRASES)
    excluded: set[str] = set()
    described, rounds = {}, (root / artifacts.Round(0).model).resolve().parent
    warnings: list[str] = []
    for name, folder in folders.items():
        model, record, seen, unmatched = models[name], training_record.read(folder), None, None
        if record.images is not None:
            known = workspace.patients_by_digest(model.image_size)
            met = record.images | record.calibration
            seen = test_patients & {patient for image in met for patient in known.get(image, ())}
            seen |= {
                study["patient_id"]
                for study in workspace.test
                if record.has_patient(study["patient_id"])
                or record.has_image(workspace.frontal(study, model.image_size))
            }
            unmatched = len(record.images - known.keys())
            excluded |= seen
        elif folder.resolve().is_relative_to(rounds):
            seen, unmatched = set(), 0  # A round of this workspace was trained on this split.
        described[name] = {
            "folder": str(folder),
            "model_id": model.model_id,
            "test_patients_trained_on": None if seen is None else len(seen),
            "training_studies_not_found": unmatched,
            "test_changes": _test_changes(record, workspace, model.image_size),
        }
        provenance = manifest.read_description(folder / "model.json").get("provenance", {})
        borrowed = provenance.get("borrowed")
        warnings += sentences("comparison_warnings", described[name], record, borrowed)
    studies = [study for study in workspace.test if study["patient_id"] not in excluded]
    if not studies:
        raise InputError(
            f"one model or the other trained on all {len(test_patients)} test patients, so none is "
            "left to compare them on. Keep the test set fixed with source.frozen_test"
        )
    a, b = (_draft(models[name], studies, workspace, labeler) for name in folders)
    result = compare_drafts(a, b, labeler)
    return result | {
        **{name: described[name] | result[name] for name in folders},
        "left_out": {"patients": len(excluded), "studies": len(workspace.test) - len(studies)},
        "warnings": warnings + result["warnings"],
    }


def _test_changes(record: Record, workspace: _Workspace, size: int) -> dict[str, list[str]] | None:
    """The test studies whose image, or else whose reference, the model was not tested with."""
    if record.test is None:
        return None
    changes: dict[str, list[str]] = {"image": [], "reference": []}
    for study in workspace.test:
        image = workspace.frontal(study, size)
        if digest(image) not in record.test:
            changes["image"].append(study["study_id"])
        elif digest(image, whole_report(study)) not in record.test[digest(image)]:
            changes["reference"].append(study["study_id"])
    return changes


def _draft(
    model: Model, studies: list[Row], workspace: _Workspace, labeler: Labeler
) -> list[ScoredStudy]:
    """The unrestricted drafts of the frontal images, so that both models get the same input."""
    drafts = model.draft_exams(
        Exam([workspace.frontal(study, model.image_size)], study["views"][:1], {})
        for study in track(studies, f"Drafting with {model.model_id}")
    )
    return [
        ScoredStudy.from_row(study, labeler).with_draft(
            draft.report, labeler, probabilities=draft.probabilities
        )
        for study, draft in zip(studies, drafts, strict=True)
    ]
