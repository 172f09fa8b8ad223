"""Drafts a site's own studies with a model folder, and pairs each with its reference."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from radscribe.api.model import BATCH_SIZE, Model
from radscribe.core.errors import InputError
from radscribe.core.params.data import DataParams, ImageParams
from radscribe.core.progress import track
from radscribe.data.images import pixels
from radscribe.data.images.acquisition import merged
from radscribe.data.images.attributes import pseudonym
from radscribe.data.sources import catalogue, patient_ids, reports, studies
from radscribe.data.sources.entry import REFERENCE
from radscribe.data.sources.ingest import map_in_threads
from radscribe.evaluation import training_record
from radscribe.site.studies import SiteStudy, box_sides, report_sides
from radscribe.text.labeler import NO_FINDING, Labeler
from radscribe.text.labeler.labels import POSITIVE, UNCERTAIN


def draft_site(
    data: DataParams, model: Model, folder: Path
) -> tuple[list[SiteStudy], dict[str, Any]]:
    """The studies of patients whom the model did not train on, and the `left_out` and `warnings`.

    Only a few images are in memory at a time.
    """
    source, record = catalogue.find_sources(data, REFERENCE)[0], training_record.read(folder)
    where = source.index or source.root
    listed = studies.group(catalogue.read(source), data.report_section, {})
    linked = patient_ids.link(entry for study in listed for entry in study.entries)
    load = partial(pixels.decode, size=model.image_size)
    frontal = ImageParams(size=model.image_size, lateral=False)
    decoded = map_in_threads(lambda study: studies.decode(study, frontal, load), listed)

    found, trained_on, unusable, without_reference = [], set(), Counter[str](), 0
    for study in track(decoded, f"Reading {source.name}", len(listed)):
        if not study.images:
            entry = study.entries[0]
            unusable[entry.excluded or entry.fault] += 1
            continue
        one = _described(study, data.report_section, model.labeler)
        one.patient_id = pseudonym(linked.get(one.patient_id, one.patient_id))
        ids = [one.patient_id, *(image.patient for _, image in study.images)]
        ids += [each for e in study.entries for each in (e.patient_id, e.other_patient_id)]
        seen = (training_record.digest(i.pixels) in (record.images or ()) for _, i in study.images)
        if any(seen) or any(map(record.has_patient, filter(None, ids))):
            trained_on.add(one.patient_id)
        if one.labels:
            found.append((one, [entry.path for entry, _ in study.images if entry.path]))
        else:
            without_reference += 1

    unseen = [(one, files) for one, files in found if one.patient_id not in trained_on]
    warnings = list(_warnings(folder, record, unusable))
    if not found:
        raise InputError(
            f"{where} has no usable study with a report or with labels. "
            "`radscribe check` lists each row that is left out"
        )
    if not unseen:
        raise InputError(f"{folder} trained on every patient of {where}: give it other patients")
    met = {name for one, _ in unseen for name, has in one.labels.items() if has}
    if blind := [name for name, own in model.thresholds.items() if name in met and not own.check]:
        warnings.append(f"The model does not assess, and so leaves open: {', '.join(blind)}.")
    if model.synthetic:
        warnings.append("The model was trained on phantoms, so these figures are synthetic.")
    for start in track(range(0, len(unseen), BATCH_SIZE), "Drafting"):
        _draft(model, unseen[start : start + BATCH_SIZE])
    left_out = {
        "trained_on": len(found) - len(unseen),
        "without_reference": without_reference,
        "unusable": unusable.total(),
    }
    notes = {"model_id": model.model_id, "left_out": left_out, "warnings": warnings}
    return [one for one, _ in unseen], notes


def _draft(model: Model, batch: list[tuple[SiteStudy, list[Path]]]) -> None:
    by_file = {str(file): one for one, files in batch for file in files}
    errors: list[InputError] = []
    drafts = model.draft_batch([files for _, files in batch], on_error=errors.append)
    for draft in drafts:
        one = by_file[draft.image]
        one.report, one.reason = draft.report, draft.reason
        one.probabilities, one.ruled_out = draft.probabilities, draft.ruled_out
        one.findings, one.details = list(draft.findings), draft._details
        one.stated_sides = report_sides(draft.report or "", model.labeler)
    skipped = [one for one, _ in batch if one.report is None and one.reason is None]
    for one, error in zip(skipped, errors, strict=True):
        one.reason = str(error)


def _described(study: studies.Study, section: str, labeler: Labeler) -> SiteStudy:
    entry, image = study.images[0]
    rows = [entry, *study.entries]
    patient = next((row.patient_id for row in rows if row.patient_id), image.patient)
    acquisition = asdict(merged([*(row.acquisition for row in rows), image.acquisition]))
    del acquisition["accession"]
    one = SiteStudy(
        entry.study_id,
        pseudonym(patient or f"study {entry.study_id}"),
        str(Path(str(entry.path)).absolute()),
        sex=next((row.sex for row in rows if row.sex), image.sex),
        age=next((row.age for row in rows if row.age is not None), image.age),
        **acquisition,
    )
    if reported := next((row for row in rows if reports.target(row, "both")), None):
        one.add_reference(reported, section, labeler)
    else:
        one.labels = {
            name: status == POSITIVE
            for name, status in (entry.labels or {}).items()
            if status != UNCERTAIN and name != NO_FINDING
        }
    one.sides |= box_sides(entry.boxes)
    return one


def _warnings(
    folder: Path, record: training_record.Record, unusable: Counter[str]
) -> Iterator[str]:
    if unusable:
        yield (
            f"{unusable.total():,} studies cannot be read, most often as "
            f"{unusable.most_common(1)[0][0]}. `radscribe check` lists them."
        )
    if record.images is None:
        yield (
            f"{folder} has no record of its training images. If it trained on these patients, "
            "its figures are too high."
        )
    elif record.patients is None:
        yield (
            f"Patient ids cannot be checked against {folder}, which was trained by another user "
            "or an earlier release. A patient is left out only if a training image is in the data."
        )
