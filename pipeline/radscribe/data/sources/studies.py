"""Group entries into studies, and choose the images of each study that models are given."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from radscribe.core.params.data import ImageParams
from radscribe.data.images import pixels
from radscribe.data.images.attributes import FRONTAL, LATERAL, UNKNOWN, pseudonym
from radscribe.data.images.limits import UnusableImage
from radscribe.data.sources import reports
from radscribe.data.sources.entry import MAX_REPORT, Entry

ADDENDUM = "addendum: it is not merged into the report; add a corrected report to apply it"

_ORDER = (FRONTAL, UNKNOWN, LATERAL)


@dataclass(slots=True)
class Study:
    entries: list[Entry]
    images: list[tuple[Entry, pixels.Radiograph]] = field(default_factory=list)

    @property
    def usable(self) -> list[Entry]:
        return [entry for entry in self.entries if not (entry.fault or entry.excluded)]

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
        # The addendum is listed as an entry of its own, since its row is still used.
        if amended := next((entry for entry in study.entries if entry.has_addendum), None):
            study.entries.append(Entry(amended.item, amended.study_id, excluded=ADDENDUM))
    used.update(own)
    return studies


def _conflict(entries: list[Entry], section: str) -> str:
    """The fault of rows that disagree, or an empty string. None of them can be trusted."""
    if len(entries) < 2:
        return ""
    values: dict[str, set[str] | set[str | None]] = {
        "patients": {pseudonym(entry.patient_id) for entry in entries if entry.patient_id},
        "reports": {reports.target(entry, section) for entry in entries} - {""},
        "splits": {entry.split for entry in entries} - {None, "pool"},
    }
    differing = next((what for what, found in values.items() if len(found) > 1), None)
    if differing == "reports":
        differing += ", and no report_date or report_status column says which is the latest"
    return f"conflict: the rows of one study have different {differing}" if differing else ""


def decode(study: Study, params: ImageParams, load: Callable[[Path], pixels.Radiograph]) -> Study:
    """Load one frontal image, or else up to two of unknown view, and a lateral if asked for."""
    found: dict[str, list[tuple[Entry, pixels.Radiograph]]] = {view: [] for view in _ORDER}
    for entry in sorted(study.usable, key=lambda entry: _ORDER.index(entry.view)):
        # A FOR PROCESSING image is used only if the study has no other of that view.
        lacks = {view: all(image.for_processing for _, image in found[view]) for view in _ORDER}
        needed = {FRONTAL: lacks[FRONTAL], LATERAL: params.lateral and lacks[LATERAL]}
        if needed.get(entry.view, any(needed.values())):
            assert entry.path
            try:
                image = load(entry.path)
            except UnusableImage as error:
                entry.fault = error.reason
                continue
            entry.view = image.view if entry.view == UNKNOWN else entry.view
            found[entry.view].append((entry, image))
    for view, images in found.items():
        found[view] = [pair for pair in images if not pair[1].for_processing] or images
    chosen = found[FRONTAL][:1] or found[UNKNOWN][:2]
    if chosen and params.lateral:
        chosen = (chosen + found[LATERAL])[:2]
    for entry in study.usable:
        if not chosen:
            entry.excluded = "lateral only: the study has no usable frontal image"
        elif all(entry is not kept for kept, _ in chosen):
            entry.excluded = f"not needed: a further image ({entry.view}) of a study that is kept"
    return Study(study.entries, chosen)
