"""What `radscribe check` shows: the result of the real ingest and split, in a scratch folder."""

import math
from collections import Counter, defaultdict
from operator import attrgetter, itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image, ImageDraw

from radscribe.core import artifacts, schemas, tables
from radscribe.core.alignment import aligned
from radscribe.core.arrays import RowFile
from radscribe.core.errors import InputError
from radscribe.core.files import atomic_write, writing
from radscribe.core.outputs import check_file
from radscribe.core.params.data import DataParams, ImageParams
from radscribe.core.progress import track
from radscribe.core.schemas import Row
from radscribe.data.images.attributes import FRONTAL, LATERAL, UNKNOWN
from radscribe.data.sources.entry import POOL, REFERENCE, TEST, TRAIN, VALIDATION
from radscribe.data.sources.ingest import Listing, ingest
from radscribe.data.splits.split import Partition, partition, write_copies
from radscribe.text.labeler import NO_FINDING, Labeler
from radscribe.text.labeler.labels import NEGATIVE, POSITIVE, UNCERTAIN
from radscribe.text.targets.sentences import whole_report

_TILES, _COLUMNS = 48, 8
_SIDE, _CAPTION, _LETTERS = 128, 28, 22
_REJECT_COLUMNS = schemas.REJECTS.names
_STATUSES = (POSITIVE, NEGATIVE, UNCERTAIN)
_REPORTED = (TRAIN, VALIDATION, TEST)


def check_data(
    data: DataParams, images: ImageParams, output: Path, cache: Path | None = None
) -> None:
    """Print an overview, write its two files into `output`, and raise what would stop a run."""
    sheet, reject_file = output / "contact_sheet.png", output / "rejects.csv"
    inputs = [Path(given).expanduser() for given in (data.data_root, *data.pools) if given]
    check_file(reject_file, ",".join(_REJECT_COLUMNS).encode(), inputs)
    check_file(sheet, b"PNG" if reject_file.exists() else None, inputs)
    with writing(output):
        output.mkdir(parents=True, exist_ok=True)
        # A large image store would not fit in the system's temporary folder.
        scratch_folder = TemporaryDirectory(dir=output, prefix=".scratch")
    with scratch_folder as scratch:
        listings = ingest(
            data, images, Path(scratch), cache=cache, stop_on_loss=False, use=REFERENCE
        )
        write_copies(Path(scratch), data.source.frozen_test)
        found = partition(Path(scratch), data.source.frozen_test)
        if found.studies:
            _write_contact_sheet(sheet, Path(scratch) / artifacts.IMAGES, found.studies)
        else:
            sheet.unlink(missing_ok=True)
    tables.write_csv(reject_file, _REJECT_COLUMNS, map(itemgetter(*_REJECT_COLUMNS), found.rejects))

    problems = [listing.problem() for listing in listings]
    parts = [_source_table(listings)]
    labelled = [study.labels for study in listings[0].studies if study.usable and study.labels]
    if labelled:
        parts.append(_label_table(labelled))
    if listings[0].reported:
        parts += [_split_table(found.studies), _finding_table(found)]
        problems.append(found.problem())
    elif labelled:
        parts.append("It has no reports, so it serves pretrain_on, validate, calibrate and pools.")
    else:
        parts.append(_split_table(found.studies))
        parts.append("No study has a report or labels, so this data set can serve only as a pool.")
    reasons = Counter((row["source"], row["reason"]) for row in found.rejects)
    rejects = [(f"{source}: {reason}", count) for (source, reason), count in reasons.most_common()]
    parts.append(aligned([("Left out", "rows"), *rejects]) if rejects else "Nothing is left out.")
    parts.append(f"Rejects: {reject_file}" + (f"\nContact sheet: {sheet}" if found.studies else ""))
    print("\n\n".join(parts))
    if any(problems):
        raise InputError("a run would stop: " + "\n".join(filter(None, problems)))


def _source_table(listings: list[Listing]) -> str:
    header = ("Source", "layout", "rows", "images", "studies", "reports", "lost", "no patient id")
    counts = attrgetter("rows", "images", "kept", "reported", "lost", "without_patient")
    return aligned(
        [header, *((one.source.name, one.source.layout, *counts(one)) for one in listings)]
    )


def _split_table(studies: list[Row]) -> str:
    rows = []
    for split in (*_REPORTED, POOL):
        members = [study for study in studies if study["split"] == split]
        views = Counter(view for study in members for view in study["views"])
        people = len({study["patient_id"] for study in members})
        rows.append((split, len(members), people, views[FRONTAL], views[LATERAL], views[UNKNOWN]))
    return aligned([("Split", "studies", "patients", FRONTAL, LATERAL, "unknown view"), *rows])


def _label_table(studies: list[dict[str, str]]) -> str:
    counts = Counter(label for labels in studies for label in labels.items())
    names = sorted({name for name, _ in counts})
    rows = [(name, *(counts[name, status] for status in _STATUSES)) for name in names]
    return aligned([("Given labels, in studies", *_STATUSES), *rows])


def _finding_table(found: Partition) -> str:
    labeler = Labeler(artifacts.PHRASES if artifacts.PHRASES.is_dir() else None)
    cases: Counter[tuple[str, str]] = Counter()
    reported = [study for study in found.studies if study["split"] != POOL]
    for study in track(reported, "Labelling reports"):
        labels = labeler.label(whole_report(found.reports[study["study_id"]]))
        names = labels.found | (labels.diseases.keys() & {NO_FINDING})
        cases.update((name, study["split"]) for name in names)
    rows = [(name, *(cases[name, split] for split in _REPORTED)) for name in labeler.diseases]
    return aligned([("Cases, positive or uncertain", *_REPORTED), *rows])


def _write_contact_sheet(path: Path, images: Path, studies: list[Row]) -> None:
    """Show equally many studies of each source, so that a small pool is seen too."""
    by_source = defaultdict(list)
    for study in studies:
        by_source[study["source"]].append(study)
    each = max(1, _TILES // len(by_source))
    chosen = [
        s for members in by_source.values() for s in members[:: max(1, len(members) // each)][:each]
    ]
    store, width, height = RowFile(images), _SIDE + 2, _SIDE + _CAPTION
    sheet = Image.new("L", (_COLUMNS * width, math.ceil(len(chosen) / _COLUMNS) * height))
    pen = ImageDraw.Draw(sheet)
    for place, study in enumerate(chosen):
        left, top = place % _COLUMNS * width, place // _COLUMNS * height
        tile = Image.fromarray(store.row(study["image_rows"][0]))
        sheet.paste(tile.resize((_SIDE, _SIDE)), (left, top))
        lines = study["study_id"], f"{study['split']}, {study['views'][0]}"
        caption = "\n".join(" ".join(line.split())[-_LETTERS:] for line in lines)
        pen.multiline_text((left + 2, top + _SIDE + 1), caption, fill=255, spacing=2)
    with atomic_write(path) as partial:
        sheet.save(partial, "PNG")
