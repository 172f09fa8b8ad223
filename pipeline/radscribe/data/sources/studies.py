"""Group entries into studies, and choose the images of each study that models are given."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from radscribe.core.params.data import ImageParams
from radscribe.data.images import pixels
from radscribe.data.images.attributes import LATERAL, UNKNOWN, pseudonym
from radscribe.data.images.choice import choose
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources import patient_ids, reports
from radscribe.data.sources.entry import MAX_REPORT, Entry


@dataclass(slots=True)
class Study:
    entries: list[Entry]
    images: list[tuple[Entry, pixels.Radiograph]] = field(default_factory=list)

    @property
    def usable(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.reason]

    @property
    def lost(self) -> bool:
        """Whether a fault has cost the whole study. Decoding can still find further faults."""
        usable = any(entry.view != LATERAL for entry in self.usable)
        return not usable and any(entry.fault and not entry.excluded for entry in self.entries)


def group(entries: Iterable[Entry], section: str, used: dict[str, Entry]) -> list[Study]:
    """Group entries by study, and mark those that repeat or contradict others.

    `used` holds the image files of the run's earlier sources, and gains this source's.
    """
    by_id: dict[str, list[Entry]] = defaultdict(list)
    entries = list(entries)
    patient_ids.reconcile(entries)
    for entry in entries:
        by_id[entry.study_id].append(entry)
    studies = [Study(members) for members in by_id.values()]
    own: dict[str, Entry] = {}
    for study in studies:
        conflict = _conflict([entry for entry in study.entries if not entry.excluded], section)
        for entry in study.usable:
            file = os.path.abspath(str(entry.path))  # noqa: PTH100 (no system call, unlike resolve)
            if conflict:
                entry.fault = conflict
            elif len(entry.findings) > MAX_REPORT or len(entry.impression) > MAX_REPORT:
                entry.fault = reports.TOO_LONG
            elif file in used:
                entry.excluded = "repeated: an earlier data set or pool has this file"
            elif (first := own.setdefault(file, entry)) is not entry:
                if _conflict([first, entry], section):
                    first.fault = entry.fault = "conflict: rows with this image disagree"
                else:
                    entry.excluded = "repeated: an earlier row has this image"
    used.update(own)
    return studies


def _conflict(entries: list[Entry], section: str) -> str:
    """The fault of rows that disagree, or an empty string. None of them can be trusted."""
    if len(entries) < 2:
        return ""
    values: dict[str, set[str] | set[str | None]] = {
        "patients": {pseudonym(entry.patient_id) for entry in entries if entry.patient_id},
        "reports": {reports.target(entry, section) for entry in entries} - {""},
        "impressions": {reports.rest(entry, section) for entry in entries} - {""},
        "splits": {entry.split for entry in entries} - {None, "pool"},
    }
    differing = next((what for what, found in values.items() if len(found) > 1), None)
    if differing in ("reports", "impressions"):
        differing += ", and no report_date or report_status column says which is the latest"
    return f"conflict: the rows of one study have different {differing}" if differing else ""


def decode(study: Study, params: ImageParams, load: Callable[[Path], pixels.Radiograph]) -> Study:
    """Load every image, since its tags may be wrong, and keep those that `draft` would read."""
    loaded = []
    for entry in study.usable:
        assert entry.path
        try:
            image = load(entry.path)
        except UnusableImage as error:
            entry.fault = error.reason
            continue
        loaded.append((entry, image if entry.view == UNKNOWN else replace(image, view=entry.view)))
    if not loaded:
        return study
    choice = choose([image for _, image in loaded])
    views = {} if choice.problem else choice.views
    views = {index: view for index, view in views.items() if params.lateral or view != LATERAL}
    for index, (entry, image) in enumerate(loaded):
        entry.view = views.get(index, image.view)
        if index not in views:
            spare = f"not needed: a further image ({entry.view}) of a study that is kept"
            entry.excluded = choice.problem or spare
    return Study(study.entries, [loaded[index] for index in views])
